package kafkaintake

import (
	"encoding/binary"
	"io"
	"iter"
)

// cursor reads fields from bytes. One that is not all there reads as zero, and sets short.
type cursor struct {
	rest  []byte
	short bool
}

func (c *cursor) take(n int64) []byte {
	if n < 0 || n > int64(len(c.rest)) {
		c.rest, c.short = nil, true
		return nil
	}
	taken := c.rest[:n:n]
	c.rest = c.rest[n:]
	return taken
}

func (c *cursor) uvarint() uint64 {
	value, n := binary.Uvarint(c.rest)
	if n <= 0 {
		c.rest, c.short = nil, true
		return 0
	}
	c.rest = c.rest[n:]
	return value
}

func (c *cursor) varint() int64 {
	zigzag := c.uvarint()
	return int64(zigzag>>1) ^ -int64(zigzag&1)
}

// field reads bytes that follow their length, which is -1 for nil.
func (c *cursor) field() []byte {
	if n := c.varint(); n != -1 {
		return c.take(n)
	}
	return nil
}

// fixed reads a signed big-endian number of so many bytes.
func (c *cursor) fixed(size int64) (n int64) {
	for _, b := range c.take(size) {
		n = n<<8 | int64(b)
	}
	return n << (64 - 8*size) >> (64 - 8*size)
}

// name reads a string that follows its length in two bytes.
func (c *cursor) name() string { return string(c.take(c.fixed(2))) }

// array reads a count, and yields once for each element for as long as there are bytes.
func (c *cursor) array() iter.Seq[int64] {
	return func(yield func(int64) bool) {
		for i := range c.fixed(4) {
			if c.short || !yield(i) {
				return
			}
		}
	}
}

func (c *cursor) err() error {
	if c.short {
		return io.ErrUnexpectedEOF
	}
	return nil
}
