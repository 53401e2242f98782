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
	"approvalbot/core/policy"
	"approvalbot/internal/lines"
)

// maxBatchLine holds the longest command even when JSON escapes every byte of it.
const maxBatchLine = 8 * policy.MaxCommandBytes

// batch answers every input line before it reads the next. If the gateway fails
// on the way, those lines are denied and the first such error is returned at the end.
func (c *checker) batch(ctx context.Context, base policy.Command, in io.Reader, out io.Writer) (failure error) {
	input := lines.NewReader(transform.NewReader(in, unicode.BOMOverride(transform.Nop)), maxBatchLine)
	output := jsonLines(out)
	for number := 1; ; number++ {
		line, err := input.Next()
		command := base
		switch {
		case errors.Is(err, io.EOF):
			return failure
		case errors.Is(err, lines.ErrTooLong):
			err = policy.ErrTooLong
		case err != nil:
			return err
		default:
			err = readBatchLine(line, &command)
		}
		var result checked
		if err != nil {
			result.Reason = fmt.Sprintf("line %d: %v", number, err)
		} else {
			result, err = c.check(ctx, command)
			failure = cmp.Or(failure, err)
		}
		if err := output.Encode(result); err != nil {
			return err
		}
	}
}

func readBatchLine(line []byte, command *policy.Command) (err error) {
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
