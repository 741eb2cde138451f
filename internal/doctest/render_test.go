package doctest

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/doc"
	"go/doc/comment"
	"go/types"
	"maps"
	"path"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const settingsIntro = "<!-- Generated from doc comments. Edit those, and run: " + regenerate + " -->\n" + `
# Settings

A field that is left at zero takes its default. A runtime's ` + "`Start`" + ` reports every mistake together, each
with its field. For a command's flags and their defaults, run it with ` + "`--help`" + `.

`

var (
	defaultSentence = regexp.MustCompile(`(^|\. )Default:? (.+?)\.( |$)`)
	markup          = strings.NewReplacer("|", `\|`, "*", `\*`, "<", `\<`, "[", `\[`)
)

// page writes docs/settings.md.
type page struct {
	strings.Builder
	headings map[string]bool // such as "actors.Config"
}

func renderSettings(t *testing.T, packages map[string]source) string {
	p := &page{headings: map[string]bool{}}
	p.WriteString(settingsIntro)
	p.header("Of", "Settings")
	for _, section := range sections {
		var links []string
		for _, entry := range section.entries {
			p.headings[path.Base(entry)] = true
			links = append(links, p.refer("", path.Base(entry)))
		}
		p.row(section.title, strings.Join(links, ", "))
	}
	p.row("Commands", "[Environment variables](#environment-variables)")

	for _, section := range sections {
		fmt.Fprintf(p, "\n## %s\n", section.title)
		for _, entry := range section.entries {
			folder, name, _ := strings.Cut(entry, ".")
			from := packages[folder]
			require.NotNil(t, from.Package, "there is no package for %s", entry)
			fmt.Fprintf(p, "\n### `%s`\n", path.Base(entry))
			if declared := from.typeNamed(name); declared != nil {
				p.settings(from, declared)
				continue
			}
			f := from.funcNamed(name)
			require.NotNil(t, f, "there is no %s", entry)
			fmt.Fprintf(p, "\n%s\n", p.markdown(from, f.Doc))
		}
	}
	p.variables(packages)
	return p.String()
}

func (p *page) row(cells ...string) { fmt.Fprintf(p, "| %s |\n", strings.Join(cells, " | ")) }

func (p *page) header(cells ...string) {
	p.row(cells...)
	p.WriteString(strings.Repeat("|---", len(cells)) + "|\n")
}

// settings writes a struct's fields, or the functions that make an option.
func (p *page) settings(from source, declared *doc.Type) {
	fmt.Fprintf(p, "\n%s\n\n", p.markdown(from, declared.Doc))
	if fields(declared) == nil {
		p.header("Option", "Default", "Meaning")
		for _, f := range declared.Funcs {
			fallback, meaning := p.describe(from, f.Name, f.Doc)
			call := strings.TrimPrefix(types.ExprString(&ast.FuncType{Params: f.Decl.Type.Params}), "func")
			p.row("`"+f.Name+call+"`", cmp.Or(fallback, "none"), meaning)
		}
		return
	}
	p.header("Field", "Type", "Default", "Meaning")
	above := ""
	for _, field := range fields(declared) {
		var names []string
		for _, name := range field.Names {
			if name.IsExported() {
				names = append(names, name.Name)
			}
		}
		if names == nil && field.Names != nil {
			continue
		}
		sort := types.ExprString(field.Type)
		subject, label := strings.Join(names, " and "), "(embedded)"
		fallback, meaning := p.describe(from, subject, commentOn(field))
		if names != nil {
			label = "`" + strings.Join(names, "`, `") + "`"
			if meaning == "" && strings.Contains(above, subject) {
				meaning = "See above."
			}
		}
		above = commentOn(field)
		if sort == "bool" {
			fallback = "false"
		}
		if _, isFunc := field.Type.(*ast.FuncType); isFunc {
			sort = "func"
		}
		p.row(label, p.refer(from.Name, sort), fallback, meaning)
	}
}

// describe takes the sentence that begins with "Default" out of a comment, and drops its subject.
func (p *page) describe(from source, subject, text string) (fallback, meaning string) {
	meaning = squeezed(p.markdown(from, text))
	if match := defaultSentence.FindStringSubmatch(meaning); match != nil {
		fallback, meaning = match[2], strings.TrimSpace(strings.Replace(meaning, match[0], match[1], 1))
	}
	for _, verb := range []string{" is also ", " is ", " are ", " "} {
		if rest, ok := strings.CutPrefix(meaning, subject+verb); ok {
			return fallback, strings.ToUpper(rest[:1]) + rest[1:]
		}
	}
	return fallback, meaning
}

// refer returns a name as code, linked if the page has a heading for it.
func (p *page) refer(inPackage, name string) string {
	bare, _, _ := strings.Cut(strings.TrimLeft(name, "[]*"), "[")
	for _, heading := range []string{bare, inPackage + "." + bare} {
		if p.headings[heading] {
			return fmt.Sprintf("[`%s`](#%s)", name, anchor(heading))
		}
	}
	return "`" + name + "`"
}

func (p *page) markdown(from source, text string) string {
	reader := from.Parser()
	reader.LookupPackage = func(name string) (string, bool) { return name, true }
	return p.blocks(from, reader.Parse(text).Content)
}

func (p *page) blocks(from source, content []comment.Block) string {
	var out []string
	for _, block := range content {
		switch block := block.(type) {
		case *comment.Paragraph:
			out = append(out, p.inline(from, block.Text))
		case *comment.Code:
			out = append(out, "```text\n"+block.Text+"```")
		case *comment.Heading:
			out = append(out, "**"+p.inline(from, block.Text)+"**")
		case *comment.List:
			var items []string
			for _, item := range block.Items {
				items = append(items, "- "+squeezed(p.blocks(from, item.Content)))
			}
			out = append(out, strings.Join(items, "\n"))
		}
	}
	return strings.Join(out, "\n\n")
}

func (p *page) inline(from source, text []comment.Text) string {
	var out strings.Builder
	for _, span := range text {
		switch span := span.(type) {
		case comment.Plain:
			out.WriteString(markup.Replace(string(span)))
		case *comment.DocLink:
			out.WriteString(p.refer(from.Name, p.inline(from, span.Text)))
		case *comment.Link:
			out.WriteString("`" + span.URL + "`")
		}
	}
	return out.String()
}

func (p *page) variables(packages map[string]source) {
	p.WriteString("\n## Environment variables\n\nOnly commands read these. A flag overrides its variable.\n\n")
	p.header("Variable", "Read by", "Default", "Meaning")
	for _, folder := range slices.Sorted(maps.Keys(packages)) {
		for _, declared := range packages[folder].Types {
			for _, field := range fields(declared) {
				if field.Tag == nil {
					continue
				}
				if tag := reflect.StructTag(strings.Trim(field.Tag.Value, "`")); tag.Get("env") != "" {
					help := strings.Replace(tag.Get("help"), " (default: ${default})", "", 1)
					p.row("`"+tag.Get("env")+"`", "`"+path.Base(folder)+"`", cmp.Or(tag.Get("default"), "none"), markup.Replace(help))
				}
			}
		}
	}
	for _, cells := range plainVariables {
		p.row(cells...)
	}
}
