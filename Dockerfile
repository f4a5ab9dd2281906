# The builds run on the builder's own platform: the JavaScript has no native module, and Go cross-compiles.
# The images' own stages run nothing, so no platform needs emulation.
#
# The default target is the controller's image. `--target shim` gives the small one for hooked pods.

FROM --platform=$BUILDPLATFORM golang:1.26 AS go
ARG TARGETARCH
WORKDIR /build
COPY shim shim
# The link is the hook's program where the image is mounted as a volume, so it is relative.
RUN shim/build "$TARGETARCH" /out/usr/local/bin/lease-handoff-shim && \
  ln -s usr/local/bin/lease-handoff-shim /out/shim && chmod -R a+rX /out

FROM scratch AS shim
LABEL org.opencontainers.image.title=lease-handoff-shim org.opencontainers.image.licenses=Apache-2.0
COPY --from=go /out/ /
USER 65532
ENTRYPOINT ["/usr/local/bin/lease-handoff-shim"]

FROM --platform=$BUILDPLATFORM node:24-slim AS app
WORKDIR /build
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY tsconfig.json ./
COPY src src
# Modes come from the builder's umask, and any UID must be able to read the files.
RUN npm run build && npm prune --omit=dev --ignore-scripts && chmod -R a+rX .

FROM node:24-slim
LABEL org.opencontainers.image.title=lease-handoff org.opencontainers.image.licenses=Apache-2.0
COPY --from=app /build/package.json /app/package.json
COPY --from=app /build/node_modules /app/node_modules
COPY --from=app /build/dist /app/dist
COPY --from=go /out/ /
# A number, because the kubelet cannot check runAsNonRoot against a name.
USER 65532
ENTRYPOINT ["node", "/app/dist/cli/main.js"]
