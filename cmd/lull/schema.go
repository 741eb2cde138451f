package main

import (
	"io"

	"github.com/lull-go/lull/internal/dynamotable"
	"github.com/lull-go/lull/resources/eventstore/mongostore"
	"github.com/lull-go/lull/resources/eventstore/searchstore"
	"github.com/lull-go/lull/resources/eventstore/sqlstore"
)

type schemaCommand struct {
	Store string `arg:"" enum:"sqlite,postgres,mongodb,dynamodb,opensearch,elasticsearch" help:"One of ${enum}. Redis and S3 have no schema."`
}

func (*schemaCommand) Help() string {
	return `Apply it once, for a service that may not create its own:

    lull schema sqlite | sqlite3 FILE
    lull schema postgres | psql --single-transaction --file - URL
    mongosh URL --eval "$(lull schema mongodb)"
    aws dynamodb create-table --table-name NAME --cli-input-json "$(lull schema dynamodb)"
    lull schema opensearch | curl -X PUT --json @- URL/INDEX`
}

func (c *schemaCommand) Run(out io.Writer) error {
	_, err := io.WriteString(out, map[string]string{
		"sqlite":        sqlstore.SQLiteSchema(),
		"postgres":      sqlstore.PostgresSchema(),
		"mongodb":       mongostore.Schema(),
		"dynamodb":      dynamotable.Definition,
		"opensearch":    searchstore.Schema(),
		"elasticsearch": searchstore.Schema(),
	}[c.Store])
	return err
}
