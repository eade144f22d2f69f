"""The program that runs the embedding model. It answers each line, a JSON list of texts, with a line of vectors."""

import base64
import json
import os
import sys

MODEL, DIMENSIONS = "Xenova/all-MiniLM-L6-v2", 384


def main(cache: str, folder: str = "") -> None:
    """Load the model from `folder`, or else through the download `cache`, print "ready", and answer stdin's lines."""
    # Keep stdout for the answers, and send whatever the libraries print to stderr.
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType

    TextEmbedding.add_custom_model(MODEL, PoolingType.MEAN, True, ModelSource(hf=MODEL), DIMENSIONS)
    model = TextEmbedding(MODEL, cache, threads=1, specific_model_path=folder or None)
    print("ready", file=answers)
    for line in sys.stdin:
        vectors = b"".join(vector.astype("<f4").tobytes() for vector in model.embed(json.loads(line), batch_size=16))
        print(base64.b64encode(vectors).decode(), file=answers)


if __name__ == "__main__":
    main(*sys.argv[1:])
