package traffic

import (
	"encoding/csv"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"
)

func readAll(t *testing.T, text, columns string) (all []Arrival, _ error) {
	t.Helper()
	f := File{Path: filepath.Join(t.TempDir(), "trace")}
	require.NoError(t, os.WriteFile(f.Path, []byte(text), 0o600))
	if columns != "" {
		if err := f.Columns.UnmarshalText([]byte(columns)); err != nil {
			return nil, err
		}
	}
	r, err := Open(f)
	if err != nil {
		return nil, err
	}
	defer func() { require.NoError(t, r.Close()) }()
	for {
		a, err := r.Next()
		if errors.Is(err, io.EOF) {
			return all, nil
		} else if err != nil {
			return nil, err
		}
		all = append(all, a)
	}
}

func TestATraceReadsTheSameHoweverItWasSaved(t *testing.T) {
	const clean = "key,time_s,service_ms\nZoë,10,1.5\n7,10.25,2\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(clean, ",", "\t"))
	require.NoError(t, err)
	for name, c := range map[string]struct{ text, columns string }{
		"clean":            {text: clean},
		"Windows":          {text: "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n")},
		"old Mac":          {text: strings.ReplaceAll(clean, "\n", "\r")},
		"UTF-16 with tabs": {text: utf16},
		"European":         {text: "sep=;\nKey;Time (s);Service (ms)\nZoë;10;1,5\n7;10,25;2\n;;\n"},
		"titled":           {text: "Orders,,\n,,\n" + clean},
		"padded":           {text: "service_ms , key , time_s,\n1.5, \"Zoë\", 10,\n  \n2e0, 7 , 10.25,"},
		"units in cells":   {text: "key,time,service\nZoë,0,1500 us\n7,250ms,2ms\n"},
		"dates":            {text: "key,time,service_ms\nZoë,2026-03-14 09:00:00,1.5\n7,2026-03-14T14:30:00.25+05:30,2\n"},
		"named columns":    {"id,ts,took\nZoë,1773478800000,1500\n7,1773478800250,2000\n", "key=id,time=ts:ms,service=took:us"},
		"JSON Lines": {text: `{"key":"Zo\u00eb","time_s":10,"service_ms":1.5,"more":[1]}` + "\r\n\n" +
			`{"service_ms":"2","time_s":10.25,"key":7}`},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := readAll(t, c.text, c.columns)
			require.NoError(t, err)
			require.Equal(t, []Arrival{{"Zoë", 0, 1500 * time.Microsecond}, {"7", 250 * time.Millisecond, 2 * time.Millisecond}}, got)
		})
	}
}

func TestARowSlightlyOutOfOrderArrivesWithTheOneBefore(t *testing.T) {
	got, err := readAll(t, "key,time_ms\na,100\nb,900\nc,50\n", "")
	require.NoError(t, err)
	require.Equal(t, Arrival{Key: "c", At: 800 * time.Millisecond}, got[2])
}

func TestABadTraceIsRefusedWithItsLineAndCause(t *testing.T) {
	for _, c := range []struct{ text, columns, want string }{
		{"", "", "it is empty"},
		{"key\n", "", "it has no rows"},
		{"key,service_ms\na,1\nb,2\nTotal,3\n", "", `a spreadsheet's "Total"`},
		{`[{"key":"a"}]`, "", "it is a JSON array"},
		{"Title\nid,ts\na,1\n", "", `no column "key" among ["id" "ts"]: name the key's column`},
		{"key\na\n", "time=ts", `no column "ts"`},
		{"key\na\n", "when=ts", `"when=ts" names no column`},
		{"key,time_s,time_ms\na,1,1\n", "", `both "time_s" and "time_ms"`},
		{"key,time\na,17\n", "", `line 2: "time" is "17", with no unit`},
		{"key,time\na,01/02/2026 09:00\n", "", "write a date such as"},
		{"key,time_s\na,1e18\n", "", "is its unit right?"},
		{"Title\r\nkey,time_s\r\na,9\r\n\r\nb,2\r\n", "", `line 5: "time_s" is 7s before`},
		{"key,service_ms\na,\"1,250\"\n", "", "no thousands separator"},
		{"key,service_ms\na,1,5\n", "", "it has 3 cells and the header 2"},
		{"key,service_ms\na,NaN\n", "", `"service_ms" is "NaN"`},
		{"key,service_ms\na,-1\n", "", "a service time is from 0"},
		{"key,service_ms\n,1\n", "", `line 2: "key" has 0 bytes`},
		{"key\n" + strings.Repeat("k", MaxKeyLength+1), "", "has 1025 bytes"},
		{"key\na\n\"" + strings.Repeat("k", maxRow+1<<17), "", "line 3: the row is longer than 16 MB"},
		{`{"key":"a"}` + "\n" + `{"key":null}`, "", `line 2: "key" is missing`},
		{`{"key":"a"}` + "\n" + `{"key":`, "", "line 2: it is not one JSON object"},
	} {
		_, err := readAll(t, c.text, c.columns)
		require.ErrorContains(t, err, c.want)
	}
}

func TestAnyKeySurvivesCSV(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		keys := rapid.SliceOfN(rapid.StringMatching(`[a",;é]([a",; \t\n]*[a",;é])?`), 1, 5).Draw(r, "keys")
		var text strings.Builder
		w := csv.NewWriter(&text)
		w.Comma = rapid.SampledFrom([]rune(",;\t")).Draw(r, "separator")
		rows, want := [][]string{{"other", "key"}}, []Arrival(nil)
		for _, key := range keys {
			rows, want = append(rows, []string{"", key}), append(want, Arrival{Key: key})
		}
		require.NoError(r, w.WriteAll(rows))
		got, err := readAll(t, text.String(), "")
		require.NoError(r, err)
		require.Equal(r, want, got)
	})
}
