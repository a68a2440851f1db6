FROM openpolicyagent/opa:1.17.0-static AS opa

FROM node:22-bookworm-slim AS build
WORKDIR /app
COPY package.json package-lock.json tsconfig.json openapi.yaml ./
COPY scripts/build.mjs scripts/
COPY src src
RUN npm ci --ignore-scripts && npm run build && npm prune --omit=dev --ignore-scripts && rm -r dist/demo

FROM node:22-bookworm-slim
RUN apt-get update && apt-get install -y --no-install-recommends openssl nftables && rm -rf /var/lib/apt/lists/* \
    && install -d -o node -g node /etc/hopgate /var/lib/hopgate \
    && ln -s /app/dist/cli/main.js /usr/local/bin/hopgate
COPY --from=opa /opa /usr/local/bin/opa
COPY --from=build /app/node_modules /app/node_modules
COPY --from=build /app/dist /app/dist
COPY package.json /app/
COPY policies /app/policies
COPY scripts/health-check.mjs /app/

# Kubernetes' runAsNonRoot takes only a number. This is node's.
USER 1000:1000
WORKDIR /etc/hopgate
ENV NODE_ENV=production HOPGATE_CONFIG=/etc/hopgate/hopgate.yaml HOPGATE_LISTEN=0.0.0.0:8181
EXPOSE 8181
HEALTHCHECK --interval=10s --timeout=3s --start-period=15s CMD ["node", "/app/health-check.mjs"]
ENTRYPOINT ["hopgate"]
CMD ["serve"]
