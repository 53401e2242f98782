package programs

import (
	"slices"
	"strings"
)

const (
	// maxDepth is how many words a subcommand can have: gcloud compute instances delete NAME.
	maxDepth = 4
	// maxReadings and maxReadingBytes bound the work on a call with many unknown options.
	maxReadings     = 4096
	maxReadingBytes = 4 << 20
)

// Readings returns a call's arguments, joined by spaces, in each way that a rule which restricts must see them.
// The first is as they were written. In the others, the options before each word of a subcommand are dropped, and
// aliases are spelled out. If complete is false there were too many to list, and any rule might match.
//
// A reading may be one that the program would not take, so it is never a reason to allow.
func Readings(name string, args []string) (readings []string, complete bool) {
	r := reader{call: parse(Call{Name: name, Args: args}), seen: map[string]bool{}, complete: true}
	r.add(nil, args)
	r.descend(nil, r.words)
	if expanded := gitAlias(r.call); expanded != nil {
		r.call = parse(Call{Name: name, Args: expanded})
		r.descend(nil, r.words)
	}
	return r.readings, r.complete
}

type reader struct {
	*call
	readings    []string
	seen        map[string]bool
	tried, size int
	complete    bool
}

// descend adds the readings in which the subcommand goes on from sub with one of the words.
func (r *reader) descend(sub []string, words []word) {
	for i := 0; i < len(words) && r.complete; i++ {
		w := words[i]
		named := namesSubcommand(w.text)
		// The table lists only the options that its own rules must know, so any other may have a value.
		w.maybeValue = w.maybeValue || r.program.plain && w.index > 0 && isOption(r.Args[w.index-1])
		if !named && w.maybeValue {
			continue
		}
		spellings := []string{w.text}
		if name := r.program.canonical(w.text); len(sub) == 0 && name != w.text {
			spellings = append(spellings, name)
		}
		for _, spelling := range spellings {
			longer := append(slices.Clip(sub), spelling)
			r.add(longer, r.Args[w.index+1:])
			if named && len(longer) < maxDepth {
				r.descend(longer, words[i+1:])
			}
		}
		// An option of a program that the table lacks may even take two values.
		secondValue := r.program == &unlisted && i > 0 && words[i-1].maybeValue && words[i-1].index == w.index-1
		if !w.maybeValue && !secondValue && !strings.Contains(w.text, "=") { // make A=1 deploy
			return
		}
	}
}

func (r *reader) add(sub, rest []string) {
	text := strings.Join(slices.Concat(sub, rest), " ")
	r.tried++
	r.size += len(text)
	if r.tried > maxReadings || r.size > maxReadingBytes {
		r.complete = false
	}
	if !r.seen[text] {
		r.seen[text] = true
		r.readings = append(r.readings, text)
	}
}

// namesSubcommand reports whether a word is written like a subcommand, and not like a path or a number.
func namesSubcommand(text string) bool {
	return text != "" && (text[0] < '0' || text[0] > '9') && !strings.ContainsAny(text, "/=. \n")
}
