"""The embedding model, as a program: a JSON list of texts a line comes in, and a line of their vectors goes out."""

import base64
import json
import os
import sys

MODEL, DIMENSIONS = "Xenova/all-MiniLM-L6-v2", 384


def main(cache: str, folder: str = "") -> None:
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType

    TextEmbedding.add_custom_model(MODEL, PoolingType.MEAN, True, ModelSource(hf=MODEL), DIMENSIONS)
    model = TextEmbedding(MODEL, cache, threads=1, specific_model_path=folder or None)
    print("ready", file=answers)
    for line in sys.stdin:
        vectors = b"".join(each.astype("<f4").tobytes() for each in model.embed(json.loads(line), batch_size=16))
        print(base64.b64encode(vectors).decode(), file=answers)


if __name__ == "__main__":
    main(*sys.argv[1:])
