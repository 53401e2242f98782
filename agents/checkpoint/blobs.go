package checkpoint

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/gob"
	"fmt"
	"io"
	"os/exec"
	"strings"
)

// stream is a git command that is written to and read from. It starts only when it is needed.
type stream struct {
	cmd    *exec.Cmd
	stderr bytes.Buffer
	pipe   io.WriteCloser
	in     *bufio.Writer
	out    *bufio.Reader
}

func (s *stream) start() error {
	if s.in != nil {
		return nil
	}
	s.cmd.Stderr = &s.stderr
	in, inErr := s.cmd.StdinPipe()
	out, outErr := s.cmd.StdoutPipe()
	if err := cmp.Or(inErr, outErr, s.cmd.Start()); err != nil {
		return err
	}
	s.pipe, s.in, s.out = in, bufio.NewWriterSize(in, 64<<10), bufio.NewReader(out)
	return nil
}

// writer adds a checkpoint through git fast-import.
type writer struct{ stream }

func (s *store) newWriter(ctx context.Context) *writer {
	return &writer{stream{cmd: s.git(ctx, "fast-import", "--quiet", "--done", "--depth=0", "--big-file-threshold=8m")}}
}

func (w *writer) blob(size int64, content io.Reader) error {
	if err := w.start(); err != nil {
		return err
	}
	fmt.Fprintf(w.in, "blob\ndata %d\n", size)
	if _, err := io.CopyN(w.in, content, size); err != nil {
		return cmp.Or(w.finish(), err)
	}
	return nil
}

// maxLabel keeps a label to one line of a list.
const maxLabel = 200

func (w *writer) commit(c Checkpoint, s *snapshot) error {
	var encoded bytes.Buffer
	if err := cmp.Or(gob.NewEncoder(&encoded).Encode(s), w.start()); err != nil {
		return err
	}
	label := fmt.Sprintf("%.*s", maxLabel, strings.Join(strings.Fields(strings.ReplaceAll(c.Label, "\x00", " ")), " "))
	fmt.Fprintf(w.in, "commit %s\ncommitter approvalbot <> %d +0000\ndata %d\n%s\n", c.ID.ref(), c.Taken.Unix(), len(label), label)
	fmt.Fprintf(w.in, "M 100644 inline %s\ndata %d\n%s\n", snapshotFile, encoded.Len(), &encoded)
	// A blob is filed under its own id, since git refuses some of the paths that a checkpoint holds.
	for _, files := range []tree{s.Work, s.Git} {
		for _, e := range files {
			if !e.Mode.IsDir() {
				fmt.Fprintf(w.in, "M 100644 %x %x/%x\n", e.Blob[:], e.Blob[:1], e.Blob[1:])
			}
		}
	}
	fmt.Fprint(w.in, "done\n")
	return w.finish()
}

// finish ends the import. Git's own failure explains any failed write.
func (w *writer) finish() error {
	err := cmp.Or(w.in.Flush(), w.pipe.Close())
	w.in = nil
	if failure := w.cmd.Wait(); failure != nil {
		reason, _, _ := strings.Cut(w.stderr.String(), "\n")
		return fmt.Errorf("git: %s (%w)", reason, failure)
	}
	return err
}

// abort ends an import that made no checkpoint. Pruning reclaims what it wrote.
func (w *writer) abort() {
	if w.in != nil {
		fmt.Fprint(w.in, "done\n")
		_ = w.finish() // the caller has an error to report, or needs nothing from this import
	}
}

// reader reads blobs through git cat-file.
type reader struct{ stream }

func (s *store) newReader(ctx context.Context) *reader {
	return &reader{stream{cmd: s.git(ctx, "cat-file", "--batch=%(objectsize)")}}
}

func (r *reader) copyTo(w io.Writer, id blobID) error {
	if err := r.start(); err != nil {
		return err
	}
	if _, err := fmt.Fprintf(r.pipe, "%x\n", id[:]); err != nil {
		return err
	}
	var size int64
	if _, err := fmt.Fscanln(r.out, &size); err != nil {
		return fmt.Errorf("the saved content %x cannot be read: %w", id[:], err)
	}
	if _, err := io.CopyN(w, r.out, size); err != nil {
		return err
	}
	_, err := r.out.Discard(len("\n"))
	return err
}

func (r *reader) close() {
	if r.in != nil {
		_ = r.cmd.Process.Kill() // it only reads, and may be in the middle of a blob
		_ = r.cmd.Wait()
	}
}
