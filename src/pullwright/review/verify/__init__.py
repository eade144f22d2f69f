"""The verify stage: a model with tools tries to refute each suspicion, and our code checks what it claims."""
