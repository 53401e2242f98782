package adaptertest

import (
	"encoding/json"
	"net/http"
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
