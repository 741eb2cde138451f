package s3snapshots_test

import (
	"context"
	"fmt"
	"log"

	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/lull-go/lull/actors/aggregate"
	"github.com/lull-go/lull/resources/awsclient"
	"github.com/lull-go/lull/resources/eventstore/memstore"
	"github.com/lull-go/lull/resources/eventstore/s3snapshots"
	"github.com/lull-go/lull/supervisor"
)

func Example() {
	type Book struct{ Lines []string }
	type Line struct{ Text string }

	ctx := context.Background()
	cfg, err := config.LoadDefaultConfig(ctx)
	if err != nil {
		log.Fatal(err)
	}
	root := supervisor.New(supervisor.Config{})
	store := memstore.New(root)

	client := s3.NewFromConfig(awsclient.Own(root, cfg))
	books := aggregate.New(root, "book", store, aggregate.Behavior[Book, Line, Line]{
		Decide:    func(_ aggregate.Meta, _ Book, l Line) ([]Line, error) { return []Line{l}, nil },
		Evolve:    func(b Book, l Line) Book { return Book{append(b.Lines, l.Text)} },
		Events:    []Line{{}},
		Snapshots: s3snapshots.New(root, s3snapshots.Config{Client: client, Bucket: "library"}),
	})
	if err := root.Start(ctx); err != nil {
		log.Fatal(err)
	}
	fmt.Println(books.Ask(ctx, "diary", Line{"Rain."}))
	fmt.Println(root.Stop(ctx))
}
