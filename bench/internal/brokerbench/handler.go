package brokerbench

import (
	"fmt"
	"strconv"
	"time"

	"github.com/lull-go/lull/bench/internal/tally"
	"github.com/lull-go/lull/resources/producer"
)

// keys is how many keys the records take turns on.
const keys = 1000

// numberedMessages returns n messages from the given number on. Each value is its number, as text.
func numberedMessages(first, n int) []producer.Message {
	messages := make([]producer.Message, n)
	for i := range messages {
		messages[i] = producer.Message{Key: tally.Key(first+i, keys), Value: fmt.Appendf(nil, "%012d", first+i)}
	}
	return messages
}

// handler is the same for every engine.
type handler struct {
	*tally.Tally
	cost time.Duration // slept for each message
}

func newHandler(cost time.Duration) *handler { return &handler{tally.New(keys), cost} }

func (h *handler) handle(value []byte) {
	if h.cost > 0 {
		time.Sleep(h.cost)
	}
	number, err := strconv.Atoi(string(value))
	if err != nil {
		number = -1 // a fault
	}
	h.Count(number)
}
