//go:build integration

// Command preinstall installs every server and tool that is missing, so that no test waits for one.
package main

import (
	"log"

	"github.com/lull-go/lull/integration/internal/servers"
)

func main() {
	if err := servers.InstallAll(); err != nil {
		log.Fatal(err)
	}
}
