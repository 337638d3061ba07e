# From the root of a checkout: docker build -f deploy/Dockerfile -t wardrik .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
ARG TARGETOS TARGETARCH
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -ldflags='-s -w' -o /out/wardrikd ./cmd/wardrikd \
 && mkdir /out/data

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/wardrikd /usr/local/bin/
COPY --from=build --chown=65532:65532 /out/data /var/lib/wardrik
USER 65532:65532
ENV PATH=/usr/local/bin WARDRIK_DATA=/var/lib/wardrik WARDRIK_BIND=0.0.0.0
VOLUME /var/lib/wardrik
EXPOSE 4747 4748 4749 4749/udp
ENTRYPOINT ["wardrikd"]
CMD ["serve"]
