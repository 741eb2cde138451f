package bench

import (
	"fmt"
	"strings"
)

// script is the traffic that every engine of a workload gets.
type script interface {
	// feeds returns a feed for each sender, n messages in all. By the time that they have run
	// out, each key's messages have been added to want.
	feeds(n int, want []uint32) []feed
}

// feed fills chunk with a sender's next messages, or the part of it that it returns. It sets their
// keys; one that knows a message's time or cost also sets its note.
type feed func(chunk []Keyed) ([]Keyed, error)

// tapes is generated traffic: for each sender a loop of keys, drawn before any clock starts.
type tapes []tape

type tape struct {
	keys []uint32
	// text holds the name of each of keys in turn. So a sender reads its keys from fresh memory,
	// as from a network, and no engine can compare them by address.
	text string
}

func newTapes(l Load, n int, pick func() int) tapes {
	all := make(tapes, l.Senders)
	texts := make([]strings.Builder, l.Senders)
	var name []byte
	for i := range n {
		key, sender := pick(), i%l.Senders
		all[sender].keys = append(all[sender].keys, uint32(key))
		name = fmt.Appendf(name[:0], "%0*d", l.KeyLength, key)
		texts[sender].Write(name)
	}
	for i := range all {
		all[i].text = texts[i].String()
	}
	return all
}

// eachKeyOnce returns tapes that hold every key once, shuffled.
func eachKeyOnce(l Load) tapes {
	order := seeded().Perm(l.Keys)
	return newTapes(l, l.Keys, func() (key int) {
		key, order = order[0], order[1:]
		return key
	})
}

// drawKeys returns tapes long enough to visit nearly every key, and for no pattern to be learnt.
func drawKeys(l Load) tapes {
	return newTapes(l, max(4*l.Keys, 1<<15, 64*l.Senders), l.Skew.Picker(seeded(), l.Keys))
}

func (all tapes) feeds(n int, want []uint32) []feed {
	feeds := make([]feed, len(all))
	for i, t := range all {
		feeds[i] = t.feed((n+len(all)-1-i)/len(all), want)
	}
	return feeds
}

func (t tape) feed(left int, want []uint32) feed {
	for i, key := range t.keys {
		want[key] += uint32((left + len(t.keys) - 1 - i) / len(t.keys))
	}
	at, width := 0, len(t.text)/max(1, len(t.keys))
	return func(chunk []Keyed) ([]Keyed, error) {
		chunk = chunk[:min(len(chunk), left)]
		next := at
		for i := range chunk {
			chunk[i] = Keyed{Key: t.text[next*width : (next+1)*width], Message: Message{key: t.keys[next]}}
			if next++; next == len(t.keys) {
				next = 0
			}
		}
		at, left = next, left-len(chunk)
		return chunk, nil
	}
}
