package main

import "github.com/lull-go/lull/internal/modelcli"

type modelCommand = modelcli.Command
