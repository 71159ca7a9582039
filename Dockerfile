# Untested: no image has been built from this file yet. docs/install.md says how to run one.
FROM golang:1.27-alpine AS go

FROM node:26-alpine AS build
COPY --from=go /usr/local/go /usr/local/go
ENV PATH=/usr/local/go/bin:$PATH
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=dev
RUN go generate ./... && packaging/notices.sh >/THIRD-PARTY-NOTICES.txt && \
    CGO_ENABLED=0 go build -trimpath -ldflags "-s -w -X main.version=$VERSION" -o /mqttdb ./cmd/mqttdb

FROM alpine:3
RUN adduser -S -u 1883 -h /data mqttdb
COPY --from=build /mqttdb /usr/local/bin/mqttdb
COPY --from=build /THIRD-PARTY-NOTICES.txt /usr/share/doc/mqttdb/
USER 1883
WORKDIR /data
VOLUME /data

# These addresses are not loopback, so the server wants a user or --allow-anonymous.
# Unlike MQTTDB_LISTEN, MQTTDB_LOCAL_BROKER gives way to --url.
ENV MQTTDB_DATA_DIR=/data MQTTDB_LOCAL_BROKER=0.0.0.0:1883 MQTTDB_WEB_INTERFACE=0.0.0.0 MQTTDB_WEB_PORT=8092
EXPOSE 1883 8092

HEALTHCHECK --start-period=1m --timeout=5s \
    CMD wget -q -O /dev/null --no-check-certificate "http${MQTTDB_TLS_CERT:+s}://127.0.0.1:$MQTTDB_WEB_PORT/healthz" || exit 1
ENTRYPOINT ["mqttdb"]
