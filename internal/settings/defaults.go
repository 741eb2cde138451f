package settings

// The defaults that the simulator shares with the runtime, so that a model is of a real service.
const (
	// Of actors.Config.
	KeyCapacity = 4096
	Capacity    = 1 << 17
	Concurrency = 1 << 14

	// Of intake.Config.
	MaxRecords = 1 << 14
)
