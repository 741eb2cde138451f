package bench

import (
	"fmt"
	"os"
	"regexp"
	"runtime"
)

// Machine says where a report was measured.
type Machine struct {
	// CPU is the processor's model, where the system tells it.
	CPU   string `json:"cpu"`
	Cores int    `json:"cores"`
	Procs int    `json:"gomaxprocs"`
	OS    string `json:"os"`
	Arch  string `json:"arch"`
	Go    string `json:"go"`
}

func thisMachine() Machine {
	m := Machine{CPU: "unknown processor", Cores: runtime.NumCPU(), Procs: runtime.GOMAXPROCS(0), OS: runtime.GOOS, Arch: runtime.GOARCH, Go: runtime.Version()}
	info, _ := os.ReadFile("/proc/cpuinfo") // only Linux has it
	if found := regexp.MustCompile(`model name\s*: (.+)`).FindSubmatch(info); found != nil {
		m.CPU = string(found[1])
	}
	return m
}

func (m Machine) String() string {
	return fmt.Sprintf("%s, %d cores, GOMAXPROCS %d, %s %s/%s", m.CPU, m.Cores, m.Procs, m.Go, m.OS, m.Arch)
}
