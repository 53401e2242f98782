package client_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"approvalbot/core/approval"
	"approvalbot/core/client"
	"approvalbot/core/wire"
)

// A program asks a person before it acts. A real one would get its client from FromEnv.
func Example() {
	server := httptest.NewServer(gatewayThatDenies())
	defer server.Close()
	gateway, err := client.New(server.URL, "a request token")
	if err != nil {
		log.Panic(err)
	}

	ctx := context.Background() // cancelling it would withdraw the request
	ticket, err := gateway.Question(ctx, wire.Caller{Agent: "deployer"}, approval.Subject{Title: "Deploy v1.4?"}, wire.Options{})
	if err != nil {
		log.Panic(err)
	}
	fmt.Println("asked as", ticket.Approval.ID.Short())

	err = ticket.Await(ctx)
	if refusal, ok := errors.AsType[*client.Refusal](err); ok {
		fmt.Println("not deploying:", refusal.Approval.Reason)
	} else if err != nil {
		fmt.Println("not deploying, for want of an answer:", err)
	} else {
		fmt.Println("deploying")
	}
	// Output:
	// asked as 7kq2m9xa
	// not deploying: wait for Monday
}

func gatewayThatDenies() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/approvals", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"id": "plugin:7kq2m9xa", "status": "pending"}`)
	})
	mux.HandleFunc("GET /v1/approvals/plugin:7kq2m9xa", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"id": "plugin:7kq2m9xa", "status": "denied", "reason": "wait for Monday"}`)
	})
	return mux
}
