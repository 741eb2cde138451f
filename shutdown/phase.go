// Package shutdown describes how a runtime stops: its phases, the report that every stop
// yields, and the operating-system signals that ask for one.
package shutdown

// Phase is where a runtime is in its life. Phases only move forward, and some may be skipped.
type Phase string

// The phases, in order.
const (
	Created    Phase = "created"    // wired, with nothing opened
	Preparing  Phase = "preparing"  // components become able to keep work
	Starting   Phase = "starting"   // components begin to process it
	Running    Phase = "running"    // the only phase in which the runtime is ready
	Suspending Phase = "suspending" // durable sources stop pulling, then listeners close
	Settling   Phase = "settling"   // waiting for one unbroken quiet period
	Draining   Phase = "draining"   // admission is closed, and admitted work is ending
	Stopping   Phase = "stopping"   // components release what they hold
	Flushing   Phase = "flushing"   // writers flush, then owned clients close
	Forcing    Phase = "forcing"    // mailboxes are closed, and clean-up runs under its own bound
	Stopped    Phase = "stopped"    // the report is final
)
