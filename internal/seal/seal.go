// Package seal ends a stored JSON object with its checksum. SQLite and others keep none of their
// own, and one changed digit would otherwise be read as a different fact.
package seal

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"hash/crc32"
)

const (
	opening = `,"crc32":"`
	closing = `"}`
	length  = len(opening) + 2*crc32.Size + len(closing)
)

// ErrBroken says that an object is not as it was stored.
var ErrBroken = errors.New("it is damaged: its checksum does not match")

// Marshal returns the JSON of a struct, with the CRC-32 of all that goes before as its last field.
func Marshal[T any](object *T) ([]byte, error) {
	data, err := json.Marshal(object)
	if err != nil {
		return nil, err
	}
	data = data[:len(data)-1]
	return appendSeal(data, data), nil
}

// Check returns [ErrBroken] if an object's checksum is wrong. One with none passes, so that an
// operator can edit a stored object.
func Check(data []byte) error {
	at := len(data) - length
	if at < 0 || !bytes.HasPrefix(data[at:], []byte(opening)) {
		return nil
	}
	if !bytes.Equal(data[at:], appendSeal(make([]byte, 0, length), data[:at])) {
		return ErrBroken
	}
	return nil
}

func appendSeal(to, content []byte) []byte {
	var sum [crc32.Size]byte
	binary.BigEndian.PutUint32(sum[:], crc32.ChecksumIEEE(content))
	return append(hex.AppendEncode(append(to, opening...), sum[:]), closing...)
}
