FROM python:3.13-slim-trixie

# What tests may use. Add your projects' toolchains in an image built from this one.
RUN apt-get update \
    && apt-get install -y --no-install-recommends bubblewrap ca-certificates git nodejs npm \
    && rm -rf /var/lib/apt/lists/*

# Outside /usr, which the sandbox shows.
RUN python -m venv /opt/pullwright
COPY requirements /src/requirements
RUN for lock in server azure bedrock vertex; do \
        /opt/pullwright/bin/pip install --no-cache-dir --require-hashes -r "/src/requirements/$lock.txt" || exit; \
    done
COPY pyproject.toml README.md LICENSE /src/
COPY src /src/src
RUN /opt/pullwright/bin/pip install --no-cache-dir --no-deps /src \
    && rm -r /src \
    && ln -s /opt/pullwright/bin/pullwright /usr/local/bin/pullwright \
    && useradd --create-home --uid 1000 pullwright \
    && install -d -o pullwright -m 700 /data

USER pullwright
ENV PULLWRIGHT_HOME=/data
VOLUME /data
EXPOSE 8710
ENTRYPOINT ["pullwright"]
CMD ["serve", "--host", "0.0.0.0"]
