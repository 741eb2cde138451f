// Package yamldoc reads YAML into Go structs strictly, and remembers where each value stood, so that
// a mistake found later can still be given its line.
//
// A field is written in snake case. A slice of structs that have a Name is written as a mapping
// from those names. The fields of an embedded struct are written in line.
package yamldoc

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// The limits of a document. The last two count what aliases expand to.
const (
	MaxSize   = 256 << 10
	maxDepth  = 32
	maxValues = 20_000
)

// Doc is a parsed document.
type Doc struct {
	// MayBeZero names the numeric fields that take a 0. In any other it would silently stand for the
	// default, so it is refused.
	MayBeZero []string
	// Required names the fields that must be given.
	Required []string

	root    *yaml.Node
	scalars map[reflect.Type]func(string) (reflect.Value, error)
	places  map[string]place // by Go path
	values  int
}

// place is where a value stands. Its line is 0 if the value came from [Doc.Set].
type place struct {
	goPath, path string
	line, depth  int
}

func (p place) errorf(format string, args ...any) error {
	text := fmt.Sprintf(format, args...)
	if p.path != "" {
		text = p.path + ": " + text
	}
	return onLine(p.line, text)
}

func onLine(line int, text string) error {
	if line == 0 {
		return errors.New(text)
	}
	return fmt.Errorf("line %d: %s", line, text)
}

func (p place) below(goStep, step string, line int) place {
	return place{strings.TrimPrefix(p.goPath+goStep, "."), strings.TrimPrefix(p.path+"."+step, "."), line, p.depth + 1}
}

// Parse reads one document.
func Parse(data []byte) (*Doc, error) {
	if len(data) > MaxSize {
		return nil, fmt.Errorf("the file is larger than %d KiB", MaxSize>>10)
	}
	var first *yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF) && first == nil:
			return nil, errors.New("the file is empty")
		case errors.Is(err, io.EOF):
			return &Doc{root: first, scalars: map[reflect.Type]func(string) (reflect.Value, error){}, places: map[string]place{}}, nil
		case err != nil:
			return nil, errors.New("not valid YAML: " + strings.TrimPrefix(err.Error(), "yaml: "))
		case isNull(document.Content[0]):
		case first != nil:
			return nil, onLine(document.Line, "a second document begins: a file holds one")
		default:
			first = document.Content[0]
		}
	}
}

// Scalar says how values of type T are read from text.
func Scalar[T any](d *Doc, parse func(string) (T, error)) {
	d.scalars[reflect.TypeFor[T]()] = func(text string) (reflect.Value, error) {
		value, err := parse(text)
		return reflect.ValueOf(&value).Elem(), err
	}
}

// Choice limits values of type T to those given.
func Choice[T ~string](d *Doc, choices ...T) {
	Scalar(d, func(text string) (T, error) {
		if !slices.Contains(choices, T(text)) {
			return "", fmt.Errorf("expected one of %s, found %q", List(choices), text)
		}
		return T(text), nil
	})
}

// List joins words with commas.
func List[T ~string](words []T) string {
	var list strings.Builder
	for _, word := range words {
		list.WriteString(", " + string(word))
	}
	return strings.TrimPrefix(list.String(), ", ")
}

// Set puts a scalar at a dotted path, in which a list's items count from 0.
func (d *Doc) Set(path, value string) error {
	at := &d.root
	for step := range strings.SplitSeq(path, ".") {
		n := *target(*at) // a copy, as an alias may share the original
		n.Content, *at = slices.Clone(n.Content), &n
		if n.Kind == yaml.SequenceNode {
			i, err := strconv.Atoi(step)
			if err != nil || i < 0 || i >= len(n.Content) {
				return fmt.Errorf("%s: expected the number of an item, from 0 to %d, found %q", path, len(n.Content)-1, step)
			}
			at = &n.Content[i]
			continue
		}
		if n.Kind != yaml.MappingNode && !isNull(&n) {
			return fmt.Errorf("%s: %q is a plain value, with no field %q", path, n.Value, step)
		}
		n.Kind, n.Tag = yaml.MappingNode, "!!map"
		i := 0
		for i < len(n.Content) && n.Content[i].Value != step {
			i += 2
		}
		if i == len(n.Content) {
			n.Content = append(n.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: step}, &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null"})
		}
		at = &n.Content[i+1]
	}
	*at = &yaml.Node{Kind: yaml.ScalarNode, Value: value}
	return nil
}

// Has reports whether the document gave the value at a Go path, such as "Jobs[0].Size".
func (d *Doc) Has(goPath string) bool {
	_, ok := d.places[goPath]
	return ok
}

// Locate takes mistakes, one to a line, that each begin with a Go path. It returns them with their
// lines, and their paths as the document spells them.
func (d *Doc) Locate(mistakes error) error {
	if mistakes == nil {
		return nil
	}
	var located []error
	for text := range strings.SplitSeq(mistakes.Error(), "\n") {
		goPath, rest, _ := strings.Cut(text, " ")
		known := strings.TrimSuffix(goPath, ":")
		for known != "" && !d.Has(known) {
			known = known[:max(strings.LastIndexAny(known, ".["), 0)]
		}
		p := d.places[known]
		located = append(located, onLine(p.line, p.path+snake(goPath[len(known):])+" "+rest))
	}
	return errors.Join(located...)
}

var hump = regexp.MustCompile(`([a-z])([A-Z])`)

func snake(name string) string { return strings.ToLower(hump.ReplaceAllString(name, "${1}_$2")) }

func target(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.ShortTag() == "!!null" }
