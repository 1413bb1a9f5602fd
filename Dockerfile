# docker buildx build --platform linux/amd64,linux/arm64 --build-arg VERSION=1.0.0 -t IMAGE .
ARG GO_IMAGE=golang:1.26

# The compiler runs on the builder's own platform and cross-compiles.
FROM --platform=$BUILDPLATFORM ${GO_IMAGE} AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
ARG VERSION=dev
RUN CGO_ENABLED=0 GOOS=linux GOARCH=$TARGETARCH \
    go build -trimpath -ldflags="-s -w -X main.version=$VERSION" -o /image/usr/local/bin/unwind ./cmd/unwind
RUN mkdir -p /image/etc/ssl/certs /image/etc/unwind /owned \
    && cp /etc/ssl/certs/ca-certificates.crt /image/etc/ssl/certs/ \
    && echo 'unwind:x:65532:65532::/tmp:/sbin/nologin' > /image/etc/passwd \
    && echo 'unwind:x:65532:' > /image/etc/group

FROM scratch
COPY --from=build /image/ /
# The only places that unwind writes. Mount volumes there for a read-only root.
COPY --from=build --chown=65532:65532 /owned /var/lib/unwind
COPY --from=build --chown=65532:65532 /owned /run/unwind
COPY --from=build --chown=65532:65532 /owned /tmp
ENV PATH=/usr/local/bin HOME=/tmp UNWIND_STATEDIR=/var/lib/unwind UNWIND_SOCKET=/run/unwind/unwind.sock
USER 65532:65532
ENTRYPOINT ["unwind"]
CMD ["run"]
