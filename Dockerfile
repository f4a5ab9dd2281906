# The builds run on the builder's own platform: the JavaScript has no native module, and Go cross-compiles.
# The last stage runs nothing, so no platform needs emulation.

FROM --platform=$BUILDPLATFORM golang:1.26 AS shim
ARG TARGETARCH
WORKDIR /build
COPY shim shim
RUN shim/build "$TARGETARCH" lease-handoff-shim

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
COPY --from=shim /build/lease-handoff-shim /usr/local/bin/lease-handoff-shim
# A number, because the kubelet cannot check runAsNonRoot against a name.
USER 65532
ENTRYPOINT ["node", "/app/dist/cli/main.js"]
