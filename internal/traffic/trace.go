// Package traffic describes the load on a keyed service: drawn from a skew and a cost, or read from
// a recorded trace.
package traffic

// File is a trace.
type File struct{ Path string }
