FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
RUN GOARCH=$TARGETARCH make build BIN=/out

# The programs are static, and trust only the cluster's own CA.
FROM scratch
COPY --from=build /out/ /
USER 65532:65532
ENTRYPOINT ["/preadmit-scheduler"]
