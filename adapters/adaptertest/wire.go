package adaptertest

import (
	"encoding/json"
	"io"
	"net/http"

	"approvalbot/core/chat"
)

// Object is a JSON object that a fake writes.
type Object = map[string]any

// JSON encodes a value that a fake built.
func JSON(v any) []byte {
	data, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return data
}

// WriteJSON answers a request.
func WriteJSON(w http.ResponseWriter, status int, v any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(JSON(v)) // a caller that has gone needs no answer
}

// List encodes ids as a JSON array, an empty one if there are none.
func List[T ~string](ids []T) string { return string(JSON(append([]T{}, ids...))) }

// Upload returns the file in one field of a multipart request, or a zero one.
func Upload(r *http.Request, field string) chat.File {
	file, header, err := r.FormFile(field)
	if err != nil {
		return chat.File{}
	}
	defer file.Close()
	text, _ := io.ReadAll(file) // a short file fails whoever compares it
	return chat.File{Name: header.Filename, Text: string(text)}
}
