//go:build !race

package fakeclock

const race = false
