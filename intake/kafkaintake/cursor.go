package kafkaintake

import "encoding/binary"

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
