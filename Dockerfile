FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=dev
RUN make VERSION="$VERSION" && mkdir /state

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /src/bin/bot /usr/bin/bot
COPY --from=build --chown=65532:65532 --chmod=700 /state /var/lib/approvalbot
COPY packaging/docker/config.json5 /etc/approvalbot/config.json5
ENV APPROVALBOT_CONFIG=/etc/approvalbot/config.json5 APPROVALBOT_STATE_DIR=/var/lib/approvalbot
USER 65532:65532
VOLUME /var/lib/approvalbot
EXPOSE 18790
ENTRYPOINT ["/usr/bin/bot"]
CMD ["serve", "--log-json"]
