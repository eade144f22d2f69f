"""Each provider's wire format, without I/O: a request becomes a JSON body, and an answer a Reply."""
