package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"approvalbot/agents/job"
	"approvalbot/core/policy/exchange"
	"approvalbot/internal/lines"
)

// maxBatchLine holds the longest command even when JSON escapes every byte of it.
const maxBatchLine = 8 * exchange.MaxCommandBytes

// batchWidth is how many lines may be on their way to the gateway at once.
const batchWidth = 16

// batchAnswer is a line's verdict, and the gateway's failure if that is what denied it.
type batchAnswer struct {
	checked
	failure error
}

// batch answers the lines in order, each without waiting for more input. If the gateway fails
// on the way, those lines are denied and the first such error is returned at the end.
func (c *checker) batch(ctx context.Context, base exchange.Command, in io.Reader, out io.Writer) (failure error) {
	input := lines.NewReader(transform.NewReader(in, unicode.BOMOverride(transform.Nop)), maxBatchLine)
	answers := make(chan chan batchAnswer, batchWidth)
	var unreadable error
	go func() {
		defer close(answers)
		for number := 1; ; number++ {
			line, err := input.Next()
			command := base
			switch {
			case errors.Is(err, io.EOF):
				return
			case errors.Is(err, lines.ErrTooLong):
				err = exchange.ErrTooLong
			case err != nil:
				unreadable = err
				return
			default:
				err = readBatchLine(line, &command)
			}
			answer := make(chan batchAnswer, 1)
			answers <- answer
			if err != nil {
				answer <- batchAnswer{checked: checked{Reason: fmt.Sprintf("line %d: %v", number, err)}}
				continue
			}
			go func() {
				result, err := c.check(ctx, command)
				answer <- batchAnswer{result, err}
			}()
		}
	}()
	output := jsonLines(out)
	for next := range answers {
		answer := <-next
		if err := output.Encode(answer.checked); err != nil {
			return err
		}
		failure = cmp.Or(failure, answer.failure)
	}
	return cmp.Or(unreadable, failure)
}

func readBatchLine(line []byte, command *exchange.Command) (err error) {
	var fields struct {
		Command *string `json:"command"`
		Cwd     string  `json:"cwd"`
	}
	if !utf8.Valid(line) {
		return errors.New("this is not UTF-8; save the file as UTF-8")
	}
	if json.Unmarshal(line, &fields) != nil || fields.Command == nil {
		return errors.New(`write one JSON object a line, like {"command":"ls -l"}`)
	}
	command.Text = *fields.Command
	if fields.Cwd != "" {
		command.Cwd, err = job.Folder(command.Cwd, fields.Cwd)
	}
	return err
}
