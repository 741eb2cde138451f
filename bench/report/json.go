package report

import (
	"encoding/json"
	"io"
	"math"
	"slices"

	"github.com/lull-go/lull/bench"
)

type jsonTarget struct {
	Metric   bench.Metric `json:"metric"`
	Peer     string       `json:"peer,omitempty"`
	Bound    float64      `json:"bound"`
	Measured float64      `json:"measured"`
	Met      bool         `json:"met"`
}

// JSON writes an array with an object for each engine of each workload.
func JSON(w io.Writer, report bench.Report) error {
	objects := []map[string]any{}
	for _, r := range report.Results {
		for _, row := range r.Rows {
			objects = append(objects, jsonRow(report.Machine, r, row))
		}
	}
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(objects)
}

// jsonRow is a map, as a workload names its own figures.
func jsonRow(machine bench.Machine, r bench.Result, row bench.Row) map[string]any {
	faults := row.Faults()
	spread := bench.Figures{}
	object := map[string]any{
		"workload": r.Workload, "engine": row.Engine, "settings": r.Settings, "machine": machine,
		"runs": len(row.Samples), "spread": spread,
		"misordered": faults.Misordered, "overlapped": faults.Overlapped, "lost": faults.Lost,
	}
	for _, m := range slices.Concat([]bench.Metric{bench.OpsPerSec, bench.BytesPerKey, bench.AllocsPerOp, bench.P99}, metrics(row)) {
		object[string(m)], spread[m] = rounded(row.Median(m)), rounded(row.Spread(m))
	}
	if r.Floor > 0 {
		object["floor_ops_per_sec"], object["ceiling_ops_per_sec"] = rounded(r.Floor), rounded(r.Ceiling)
	}
	if warning := row.Warning(); warning != "" {
		object["warning"] = warning
	}
	if row.Engine == bench.Lull && len(r.Verdicts) > 0 {
		var targets []jsonTarget
		for _, v := range r.Verdicts {
			targets = append(targets, jsonTarget{v.Metric, v.Peer, v.Bound, rounded(v.Measured), v.Met})
		}
		object["targets"] = targets
	}
	return object
}

// rounded keeps three places of a small figure, and none of a large one.
func rounded(v float64) float64 {
	if v >= 100 {
		return math.Round(v)
	}
	return math.Round(v*1000) / 1000
}
