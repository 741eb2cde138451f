package doctest

import (
	"go/ast"
	"go/doc"
	"go/parser"
	"go/token"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var private = regexp.MustCompile(`^integration/|(^|/)(internal|testdata)/`)

// source is a package that users can import or run. It is parsed and not type-checked, to be quick.
type source struct {
	*doc.Package
	examples []*doc.Example
}

// publicPackages returns the packages by their folders, such as "actors/saga".
func publicPackages(t *testing.T) map[string]source {
	positions := token.NewFileSet()
	parsed := map[string][]*ast.File{}
	for name, code := range files(t, ".go") {
		name = strings.TrimPrefix(filepath.ToSlash(name), module+"/")
		if private.MatchString(name) {
			continue
		}
		file, err := parser.ParseFile(positions, name, code, parser.ParseComments|parser.SkipObjectResolution)
		require.NoError(t, err)
		parsed[path.Dir(name)] = append(parsed[path.Dir(name)], file)
	}
	packages := map[string]source{}
	for folder, all := range parsed {
		examples := doc.Examples(all...)
		p, err := doc.NewFromFiles(positions, all, folder, doc.AllDecls)
		require.NoError(t, err)
		packages[folder] = source{p, examples}
	}
	require.Contains(t, packages, "actors/saga")
	return packages
}

func (s source) typeNamed(name string) *doc.Type {
	for _, declared := range s.Types {
		if declared.Name == name {
			return declared
		}
	}
	return nil
}

// funcNamed also looks among the constructors, which go/doc files under their types.
func (s source) funcNamed(name string) *doc.Func {
	lists := [][]*doc.Func{s.Funcs}
	for _, declared := range s.Types {
		lists = append(lists, declared.Funcs)
	}
	for _, list := range lists {
		for _, f := range list {
			if f.Name == name {
				return f
			}
		}
	}
	return nil
}

// fields returns a struct's fields, or nil for another sort of type.
func fields(declared *doc.Type) []*ast.Field {
	if s, ok := declared.Decl.Specs[0].(*ast.TypeSpec).Type.(*ast.StructType); ok {
		return s.Fields.List
	}
	return nil
}

func commentOn(field *ast.Field) string { return field.Doc.Text() + field.Comment.Text() }

func TestEveryPublicPackageHasACommentAndAnExample(t *testing.T) {
	for folder, p := range publicPackages(t) {
		if p.Name == "main" {
			assert.NotEmpty(t, p.Doc, "the command %s has no comment", folder)
			continue
		}
		assert.True(t, strings.HasPrefix(p.Doc, "Package "+p.Name+" "), "%s has no comment that begins with its name", folder)
		assert.NotEmpty(t, p.examples, "%s has no Example", folder)
	}
}
