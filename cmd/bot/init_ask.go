package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"approvalbot/core/chat"
	"approvalbot/core/server/terminal"
)

// interview puts questions to the person at the terminal.
type interview struct {
	io.Writer
	// in is nil when nobody is to be asked.
	in *bufio.Reader
}

func newInterview(w io.Writer, unattended bool) interview {
	if unattended || !terminal.Foreground(os.Stdin) {
		return interview{Writer: w}
	}
	return interview{w, bufio.NewReader(os.Stdin)}
}

var errStopped = errors.New("stopped before the end")

// await lets Ctrl-C end a read.
func (v interview) await(ctx context.Context, read func() (string, error)) (string, error) {
	var line string
	done := make(chan error, 1)
	go func() {
		var err error
		line, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		if err == nil {
			return strings.TrimSpace(line), nil
		}
	case <-ctx.Done():
	}
	fmt.Fprintln(v)
	return "", errStopped
}

func (v interview) line(ctx context.Context, prompt string) (string, error) {
	fmt.Fprint(v, prompt)
	return v.await(ctx, func() (string, error) { return v.in.ReadString('\n') })
}

// secret turns the echo off before it shows the prompt, so that a quick paste is hidden too.
func (v interview) secret(ctx context.Context, prompt string) (string, error) {
	saved, err := term.MakeRaw(unix.Stdin)
	if err != nil {
		return "", err
	}
	defer term.Restore(unix.Stdin, saved) //nolint:errcheck // the terminal has gone
	screen := term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{v.in, v.Writer}, "")
	return v.await(ctx, func() (string, error) { return screen.ReadPassword(prompt) })
}

func (v interview) field(ctx context.Context, f chat.Field) (value string, err error) {
	for value == "" && err == nil {
		if f.Secret {
			value, err = v.secret(ctx, f.Prompt+" (hidden): ")
		} else {
			value, err = v.line(ctx, f.Prompt+": ")
		}
	}
	return value, err
}

// confirm is false when nobody is asked. Enter means yes.
func (v interview) confirm(ctx context.Context, question string) (bool, error) {
	for v.in != nil {
		answer, err := v.line(ctx, question+" [Y/n] ")
		switch strings.ToLower(answer) {
		case "", "y", "yes":
			return err == nil, err
		case "n", "no":
			return false, nil
		}
	}
	return false, nil
}

func (v interview) platform(ctx context.Context) (*chat.Platform, error) {
	if v.in == nil {
		return nil, usage("there is nobody to ask, so name the chat, as in: bot init --channel telegram --token-file token.txt")
	}
	fmt.Fprintln(v, "Where should requests reach you?")
	for i, p := range platforms {
		fmt.Fprintf(v, "%3d  %s\n", i+1, p.Title)
	}
	for {
		answer, err := v.line(ctx, "Channel [1]: ")
		if err != nil {
			return nil, err
		}
		if n, _ := strconv.Atoi(answer); answer == "" || n >= 1 && n <= len(platforms) {
			return platforms[max(n, 1)-1], nil
		}
		p, err := platformNamed(answer)
		if err == nil {
			return p, nil
		}
		fmt.Fprintf(v, "Type a number from 1 to %d.\n", len(platforms))
	}
}
