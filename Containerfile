# The command and its service: docker build --file Containerfile --tag tollgate .

FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN scripts/build-command

# With a shell, so that `tollgate run` has something to run. The binary itself needs no library.
FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home --home-dir /var/lib/tollgate tollgate
COPY --from=build /source/target/dist/tollgate-static /usr/local/bin/tollgate

# Its home holds the default store.
USER 10001
VOLUME /var/lib/tollgate
EXPOSE 7411
ENTRYPOINT ["tollgate"]
CMD ["serve", "--listen", "0.0.0.0:7411"]
