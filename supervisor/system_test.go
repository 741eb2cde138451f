package supervisor_test

import (
	"log/slog"
	"testing"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/supervisor"
)

func TestAHealthyRuntimeLogsOnlyAtDebugLevel(t *testing.T) {
	bubble(t, func(t *testing.T) {
		var logs journal
		handler := slog.NewTextHandler(&logs, &slog.HandlerOptions{Level: slog.LevelDebug})
		root := supervisor.New(supervisor.Config{Logger: slog.New(handler)})
		root.Add(supervisor.Component{Name: "worker"})
		require.NoError(t, root.Start(background))
		_, err := root.Stop(background)
		require.NoError(t, err)
		pass(time.Minute)
		require.NotEmpty(t, logs.read(), "Proto.Actor must log to our logger")
		for _, line := range logs.read() {
			require.Contains(t, line, "level=DEBUG")
		}
	})
}

func actorsIn(system *actor.ActorSystem) (n int) {
	for _, bucket := range system.ProcessRegistry.LocalPIDs.LocalPIDs {
		n += bucket.Count()
	}
	return n
}

func TestAnInjectedSystemStaysUpWithNoActorOfOursLeft(t *testing.T) {
	system := newSystem()
	before := actorsIn(system)
	for name, s := range map[string]script{
		"clean": nil, "failed start": {"start b": panics}, "timeout": {"stop b": hangs, "force a": hangs},
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(t *testing.T) {
				r := newRig(supervisor.Config{System: system}, s)
				require.Same(t, system, r.System())
				require.Equal(t, before, actorsIn(system))
				if r.Start(background) == nil {
					require.Equal(t, before+5, actorsIn(system), "the root, the resource actor and three components")
				}
				_, _ = r.Stop(background)
				require.Equal(t, before, actorsIn(system))
				require.False(t, system.IsStopped())
			})
		})
	}
}
