package inspect

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"unicode/utf8"
)

const longestText = 2000

// printable escapes whatever a terminal would obey or a page would hide, and cuts a long text short.
func printable(text string, longest int) string {
	var b strings.Builder
	for text != "" && b.Len() < longest {
		r, size := utf8.DecodeRuneInString(text)
		if strconv.IsPrint(r) && (r != utf8.RuneError || size > 1) {
			b.WriteRune(r)
		} else {
			quoted := strconv.Quote(text[:size])
			b.WriteString(quoted[1 : len(quoted)-1])
		}
		text = text[size:]
	}
	if text != "" {
		b.WriteRune('…')
	}
	return b.String()
}

func plain(text string) string { return printable(text, longestText) }

func errorText(err error) string {
	if err == nil {
		return ""
	}
	return plain(fmt.Sprint(err)) // which survives an Error method that panics
}

// showKey returns a key as it is or, if it could then be taken for another, as a quoted Go string.
func showKey(key string) string {
	key = key[:min(len(key), longestText)] // only a dead letter's can be longer
	if strings.HasPrefix(key, `"`) || strings.TrimSpace(key) != key || printable(key, 4*len(key)) != key {
		return strconv.Quote(key)
	}
	return key
}

// readKey is the reverse of showKey.
func readKey(shown string) (string, error) {
	if !strings.HasPrefix(shown, `"`) {
		return shown, nil
	}
	key, err := strconv.Unquote(shown)
	if err != nil {
		return "", refusal{http.StatusBadRequest, fmt.Errorf("the key %s begins with a quote, and is not a quoted Go string", shown)}
	}
	return key, nil
}
