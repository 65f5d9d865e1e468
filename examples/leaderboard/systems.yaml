prepared: {column: prepared_answer}
smol-360m: {model: "local:HuggingFaceTB/SmolLM2-360M-Instruct", max_tokens: 100}
smol-135m: {model: "local:HuggingFaceTB/SmolLM2-135M-Instruct", max_tokens: 100}
faq: {call: "faq:answer"}
