// Package brokerbench holds the workloads that measure lull on a broker: its rate against a bare
// client's, its stop under load, and its memory under a backlog.
package brokerbench
