package checkpoint

import (
	"maps"
	"path"
	"slices"

	"approvalbot/core/policy/pathname"
)

// contents is what a checkpoint knows of a folder.
type contents int

const (
	// unlisted is a folder that was there, and was left out since it held only ignored files or could not be read.
	unlisted contents = iota + 1
	// listed is a folder all of whose own folders are known.
	listed
	empty
)

// maxSubfolders bounds the folders in a folder that has no file, which spares the listing of a large ignored one.
const maxSubfolders = 256

// addFolders adds the folders that have no file below them, which git does not list. It returns all that it saw.
func (s *scanner) addFolders() map[string]contents {
	folders := map[string]contents{}
	var saved []string
	for name, e := range s.found {
		if e.Mode.IsDir() {
			saved = append(saved, name)
		}
	}
	for _, dir := range saved {
		entries, err := pathname.ReadDir(s.root.Name()+"/"+dir, -1)
		folders[dir] = contentsOf(entries, err)
		for _, entry := range entries {
			if entry.Kind != pathname.Folder {
				continue
			}
			name := path.Join(dir, entry.Name)
			if _, known := s.found[name]; known || name == ".git" {
				continue
			}
			folders[name] = unlisted
			below := map[string]contents{}
			if s.holdsOnlyFolders(name, below) {
				maps.Copy(folders, below)
			}
		}
	}
	for name, c := range folders {
		if c != unlisted {
			s.add(name)
		}
	}
	return folders
}

func contentsOf(entries []pathname.Entry, err error) contents {
	switch {
	case err != nil:
		return unlisted
	case len(entries) == 0:
		return empty
	}
	return listed
}

// holdsOnlyFolders reports whether there are only folders in and below dir, and notes those that it finds.
func (s *scanner) holdsOnlyFolders(dir string, folders map[string]contents) bool {
	entries, err := pathname.ReadDir(s.root.Name()+"/"+dir, maxSubfolders)
	folders[dir] = contentsOf(entries, err)
	isFile := func(entry pathname.Entry) bool { return entry.Kind != pathname.Folder }
	holdsFile := func(entry pathname.Entry) bool { return !s.holdsOnlyFolders(dir+"/"+entry.Name, folders) }
	return err == nil && len(entries) < maxSubfolders && !slices.ContainsFunc(entries, isFile) && !slices.ContainsFunc(entries, holdsFile)
}

// mayHaveHad reports whether a folder that is not in Work could have been there all the same.
func (s *snapshot) mayHaveHad(dir string) bool {
	for dir != "." && s.Folders[dir] == 0 {
		dir = path.Dir(dir)
	}
	return s.Folders[dir] != listed && s.Folders[dir] != empty
}
