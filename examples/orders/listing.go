package main

import (
	"context"
	"database/sql"

	"github.com/lull-go/lull/actors/aggregate"
)

// The read model is a table of orders by customer. Its SQL suits both PostgreSQL and SQLite.

func resetListing(ctx context.Context, tx *sql.Tx) error {
	_, err := tx.ExecContext(ctx, `
		CREATE TABLE IF NOT EXISTS order_listing (id text PRIMARY KEY, customer text NOT NULL, amount bigint NOT NULL, status text NOT NULL);
		CREATE INDEX IF NOT EXISTS order_listing_by_customer ON order_listing (customer, id);
		DELETE FROM order_listing`)
	return err
}

// updateListing commits with the projection's checkpoint, so it sees each event exactly once.
func updateListing(ctx context.Context, tx *sql.Tx, e aggregate.Recorded[Event]) (err error) {
	switch event := e.Event.(type) {
	case Placed:
		_, err = tx.ExecContext(ctx, `INSERT INTO order_listing VALUES ($1, $2, $3, 'placed')`, e.Key, event.Customer, event.Amount)
	case Closed:
		_, err = tx.ExecContext(ctx, `UPDATE order_listing SET status = $1 WHERE id = $2`, event.Status, e.Key)
	}
	return err
}

type listed struct {
	ID     string `json:"id"`
	Amount int64  `json:"amount"`
	Status string `json:"status"`
}

// ordersOf returns up to 100 of a customer's orders, those whose ids follow after.
func ordersOf(ctx context.Context, db *sql.DB, customer, after string) ([]listed, error) {
	rows, err := db.QueryContext(ctx, `SELECT id, amount, status FROM order_listing WHERE customer = $1 AND id > $2 ORDER BY id LIMIT 100`, customer, after)
	if err != nil {
		return nil, err
	}
	defer rows.Close() //nolint:errcheck // rows.Err has it
	page := []listed{}
	for rows.Next() {
		var o listed
		if err := rows.Scan(&o.ID, &o.Amount, &o.Status); err != nil {
			return nil, err
		}
		page = append(page, o)
	}
	return page, rows.Err()
}
