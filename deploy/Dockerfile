# From the repository's root: docker build -f deploy/Dockerfile -t muster .

# The full image has the compiler that better-sqlite3 needs where no binary is published.
FROM node:22-bookworm AS build
WORKDIR /src
COPY . .
# `npm ci` also builds dist/, which holds the workspace's own packages. Their links would dangle in the next stage.
RUN npm ci --no-audit --no-fund && npm prune --omit=dev --ignore-scripts --no-audit --no-fund && rm -r node_modules/@muster

FROM node:22-bookworm-slim
COPY --from=build /src/package.json /opt/muster/
COPY --from=build /src/node_modules /opt/muster/node_modules
COPY --from=build /src/dist /opt/muster/dist
# A new volume takes the owner of the folder that it is mounted on.
RUN ln -s /opt/muster/dist/muster.js /usr/local/bin/muster \
  && install -d -o 1000 -g 1000 /var/lib/muster /run/muster-secrets
ENV NODE_ENV=production MUSTER_HOST=0.0.0.0 MUSTER_DATA_DIR=/var/lib/muster
# A number, because Kubernetes cannot tell from a name that the user is not root.
USER 1000:1000
EXPOSE 8848 9848 9849
ENTRYPOINT ["muster"]
CMD ["serve"]
