package store

import (
	"context"
	"database/sql"
	"embed"
	"fmt"
	"io/fs"
	"strings"

	"github.com/pressly/goose/v3"
)

//go:embed migrations/*.sql
var migrationFiles embed.FS

// The formats that this version opens. Each has one file in migrations.
const (
	oldestFormat  = 3
	currentFormat = 4
)

// migrate brings the schema up to date. It leaves a store of an unknown format untouched.
func migrate(ctx context.Context, db *sql.DB, d dialect) error {
	files, err := fs.ReadDir(migrationFiles, "migrations")
	if err != nil {
		return err
	}
	var migrations []*goose.Migration
	for i, file := range files {
		text, err := migrationFiles.ReadFile("migrations/" + file.Name())
		if err != nil {
			return err
		}
		up := func(ctx context.Context, tx *sql.Tx) error {
			_, err := tx.ExecContext(ctx, strings.NewReplacer(d.placeholders...).Replace(string(text)))
			return err
		}
		migrations = append(migrations, goose.NewGoMigration(int64(oldestFormat+i), &goose.GoFunc{RunTx: up}, nil))
	}
	provider, err := goose.NewProvider(d.goose, db, nil,
		goose.WithGoMigrations(migrations...), goose.WithDisableGlobalRegistry(true))
	if err != nil {
		return err
	}
	stored, known, err := provider.GetVersions(ctx)
	if err != nil {
		return fmt.Errorf("read the store's version: %w", err)
	}
	if err := checkFormat(stored); err != nil {
		return err
	}
	if stored < known {
		if _, err := provider.Up(ctx); err != nil {
			return fmt.Errorf("migrate the store: %w", err)
		}
	}
	return nil
}

// checkFormat refuses a store that this version cannot open. Format 0 is an empty database.
func checkFormat(stored int64) error {
	switch {
	case stored > currentFormat:
		return fmt.Errorf("the store has format %d and this bot knows only up to %d; "+
			"run the newer bot that wrote it, or restore an older backup", stored, currentFormat)
	case stored > 0 && stored < oldestFormat:
		return fmt.Errorf("the store has format %d, which no release wrote; start with an empty state folder or database", stored)
	}
	return nil
}
