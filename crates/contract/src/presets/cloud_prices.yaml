# Written by scripts/prices. The figures are from Pydantic's genai-prices 0.4.2 (MIT licence).
"01-ai/yi-large": {input: 3, output: 3}
"aetherwiing/mn-starcannon-12b": {input: 0.8, output: 1.2}
"ai21/jamba-1-5-large": {input: 2, output: 8}
"ai21/jamba-1-5-mini": {input: 0.2, output: 0.4}
"ai21/jamba-1.6-large": {input: 2, output: 8}
"ai21/jamba-1.6-mini": {input: 0.2, output: 0.4}
"ai21/jamba-instruct": {input: 0.5, output: 0.7}
"ai21/jamba-large-1.7": {input: 2, output: 8}
"aion-labs/aion-1.0": {input: 4, output: 8}
"aion-labs/aion-1.0-mini": {input: 0.7, output: 1.4}
"aion-labs/aion-2.0": {cached: 0.2, input: 0.8, output: 1.6}
"aion-labs/aion-3.0": {cached: 0.75, input: 3, output: 6}
"aion-labs/aion-3.0-mini": {cached: 0.18, input: 0.7, output: 1.4}
"aion-labs/aion-3.5": {cached: 0.75, input: 3, output: 6}
"aion-labs/aion-3.5-mini": {cached: 0.18, input: 0.7, output: 1.4}
"aion-labs/aion-rp-llama-3.1-8b": {input: 0.8, output: 1.6}
"alfredpros/codellama-7b-instruct-solidity": {input: 0.8, output: 1.2}
"all-hands/openhands-lm-32b-v0.1": {input: 2.6, output: 3.4}
"allenai/olmo-3-32b-think": {input: 0.15, output: 0.5}
"alpindale/goliath-120b": {input: 6.5625, output: 9.375}
"alpindale/magnum-72b": {input: 1.5, output: 2.25}
"amazon.nova-2-sonic": {audio_input: 3, input: 0.33, output: 2.75}
"amazon.nova-lite": {cached: 0.015, input: 0.06, output: 0.24}
"amazon.nova-micro": {cached: 0.00875, input: 0.035, output: 0.14}
"amazon.nova-premier": {cached: 0.625, input: 2.5, output: 12.5}
"amazon.nova-pro": {cached: 0.2, input: 0.8, output: 3.2}
"amazon.nova-sonic": {audio_input: 3.4, input: 0.06, output: 0.24}
"amazon.titan-embed-text": {input: 0.02, output: 0}
"amazon.titan-text-express": {input: 0.2, output: 0.6}
"amazon.titan-text-lite": {input: 0.15, output: 0.2}
"amazon/ergo-1.0": {cached: 0.03, input: 1, output: 3}
"amazon/nova-2-lite-v1": {input: 0.3, output: 2.5}
"amazon/nova-lite-v1": {input: 0.06, output: 0.24}
"amazon/nova-micro-v1": {input: 0.035, output: 0.14}
"amazon/nova-premier-v1": {cached: 0.625, input: 2.5, output: 12.5}
"amazon/nova-pro-v1": {input: 0.8, output: 3.2}
"anthracite-org/magnum-v2-72b": {input: 3, output: 3}
"anthracite-org/magnum-v4-72b": {input: 2.5, output: 5}
"anthropic/claude-2": {input: 8, output: 24}
"anthropic/claude-3-haiku": {input: 0.25, output: 1.25}
"anthropic/claude-3-opus": {input: 15, output: 75}
"anthropic/claude-3-sonnet": {input: 3, output: 15}
"anthropic/claude-3.5-haiku": {input: 0.8, output: 4}
"anthropic/claude-3.5-sonnet": {input: 3, output: 15}
"anthropic/claude-3.7-sonnet": {input: 3, output: 15}
"anthropic/claude-fable-5": {cache_write: 12.5, cached: 1, input: 10, output: 50}
"anthropic/claude-fable-5.1": {cache_write: 12.5, cached: 0.25, input: 10, output: 50}
"anthropic/claude-fable-5.1:batch": {cache_write: 6.25, cached: 0.125, input: 5, output: 25}
"anthropic/claude-fable-5:batch": {cache_write: 6.25, cached: 0.5, input: 5, output: 25}
"anthropic/claude-haiku-4.5": {cache_write: 1.25, cached: 0.1, input: 1, output: 5}
"anthropic/claude-haiku-4.5:batch": {cache_write: 0.625, cached: 0.05, input: 0.5, output: 2.5}
"anthropic/claude-haiku-5.5": {cache_write: 0.125, cached: 0.01, input: 0.1, long_context: {over: 100000, input: 5, output: 5}, output: 0.5}
"anthropic/claude-haiku-5.5:batch": {cache_write: 0.0625, cached: 0.005, input: 0.05, long_context: {over: 100000, input: 5, output: 5}, output: 0.25}
"anthropic/claude-opus-4": {cache_write: 18.75, cached: 1.5, input: 15, output: 75}
"anthropic/claude-opus-4.1:batch": {cache_write: 9.375, cached: 0.75, input: 7.5, output: 37.5}
"anthropic/claude-opus-4.5": {cache_write: 6.25, cached: 0.5, input: 5, output: 25}
"anthropic/claude-opus-4.5:batch": {cache_write: 3.125, cached: 0.25, input: 2.5, output: 12.5}
"anthropic/claude-opus-4.6": {cache_write: 6.25, cached: 0.5, input: 5, output: 25}
"anthropic/claude-opus-4.6-fast": {cache_write: 37.5, cached: 3, input: 30, output: 150}
"anthropic/claude-opus-4.6:batch": {cache_write: 3.125, cached: 0.25, input: 2.5, output: 12.5}
"anthropic/claude-opus-4.7": {cache_write: 6.25, cached: 0.5, input: 5, output: 25}
"anthropic/claude-opus-4.7-fast": {cache_write: 37.5, cached: 3, input: 30, output: 150}
"anthropic/claude-opus-4.7:batch": {cache_write: 3.125, cached: 0.25, input: 2.5, output: 12.5}
"anthropic/claude-opus-4.8": {cache_write: 6.25, cached: 0.5, input: 5, output: 25}
"anthropic/claude-opus-4.8-fast": {cache_write: 12.5, cached: 1, input: 10, output: 50}
"anthropic/claude-opus-4.8:batch": {cache_write: 3.125, cached: 0.25, input: 2.5, output: 12.5}
"anthropic/claude-opus-5": {cache_write: 6.25, cached: 0.5, input: 5, output: 25}
"anthropic/claude-opus-5-fast": {cache_write: 12.5, cached: 1, input: 10, output: 50}
"anthropic/claude-opus-5.5": {cache_write: 5, cached: 0.2, input: 4, output: 20}
"anthropic/claude-opus-5.5:batch": {cache_write: 2.5, cached: 0.1, input: 2, output: 10}
"anthropic/claude-opus-5.6": {cache_write: 5, cached: 0.2, input: 4, output: 20}
"anthropic/claude-opus-5:batch": {cache_write: 3.125, cached: 0.25, input: 2.5, output: 12.5}
"anthropic/claude-sonnet-4": {cache_write: 3.75, cached: 0.3, input: 3, output: 15}
"anthropic/claude-sonnet-4.5": {cache_write: 3.75, cached: 0.3, input: 3, long_context: {over: 200000, input: 2, output: 1.5}, output: 15}
"anthropic/claude-sonnet-4.5:batch": {cache_write: 1.875, cached: 0.15, input: 1.5, long_context: {over: 200000, input: 2, output: 1.5}, output: 7.5}
"anthropic/claude-sonnet-4.6": {cache_write: 3.75, cached: 0.3, input: 3, output: 15}
"anthropic/claude-sonnet-4.6:batch": {cache_write: 1.875, cached: 0.15, input: 1.5, output: 7.5}
"anthropic/claude-sonnet-5": {cache_write: 2.5, cached: 0.2, input: 2, output: 10}
"anthropic/claude-sonnet-5.5": {cache_write: 2.5, cached: 0.1, input: 2, output: 10}
"anthropic/claude-sonnet-5.5:batch": {cache_write: 1.25, cached: 0.05, input: 1, output: 5}
"anthropic/claude-sonnet-5.6": {cache_write: 2.5, cached: 0.1, input: 2, output: 10}
"anthropic/claude-sonnet-5:batch": {cache_write: 1.25, cached: 0.1, input: 1, output: 5}
"arcee-ai/coder-large": {input: 0.5, output: 0.8}
"arcee-ai/trinity-large-thinking": {cached: 0.06, input: 0.25, output: 0.8}
"arcee-ai/trinity-mini": {input: 0.045, output: 0.15}
"arcee-ai/virtuoso-large": {input: 0.75, output: 1.2}
"baidu/ernie-4.5-vl-424b-a47b": {input: 0.42, output: 1.25}
"baseten/bison-1": {input: 0.1, output: 0}
"baseten/elephant-1": {input: 0.035, output: 0}
"baseten/groundhog-1": {input: 0.035, output: 0}
"baseten/joey-1": {input: 0.01, output: 0}
"baseten/mammoth-1": {input: 0.1, output: 0}
"bytedance-seed/seed-1.6": {input: 0.25, long_context: {over: 128000, input: 2, output: 2}, output: 2}
"bytedance-seed/seed-1.6-flash": {input: 0.075, long_context: {over: 128000, input: 1.33333, output: 2.66667}, output: 0.3}
"bytedance-seed/seed-2-1-turbo": {input: 0.5, output: 2.5}
"bytedance-seed/seed-2.0-code": {input: 0.5, long_context: {over: 128000, input: 2, output: 2}, output: 3}
"bytedance-seed/seed-2.0-lite": {input: 0.25, long_context: {over: 128000, input: 2, output: 2}, output: 2}
"bytedance-seed/seed-2.0-mini": {input: 0.1, long_context: {over: 128000, input: 2, output: 2}, output: 0.4}
"bytedance/ui-tars-1.5-7b": {input: 0.1, output: 0.2}
"cloudflare/clairic": {input: 0.1, output: 0}
"cloudflare/clef": {input: 0.24, output: 0}
"cloudflare/clef-2": {input: 0.24, output: 0}
"cloudflare/clef-flash": {input: 0.038, output: 0}
"cloudflare/clef-omni": {input: 0.15, output: 0}
"cognitivecomputations/dolphin-mistral-24b-venice-edition": {input: 0.2, output: 0.9}
"cognitivecomputations/dolphin-mixtral-8x22b": {input: 0.9, output: 0.9}
"cognitivecomputations/dolphin-mixtral-8x7b": {input: 0.5, output: 0.5}
"cohere/command": {input: 1, output: 2}
"cohere/command-a": {input: 2.5, output: 10}
"cohere/command-a-plus": {cached: 0.15, input: 0.3, output: 1.5}
"cohere/command-r": {input: 0.5, output: 1.5}
"cohere/command-r-08-2024": {input: 0.15, output: 0.6}
"cohere/command-r-plus": {input: 3, output: 15}
"cohere/command-r-plus-08-2024": {input: 2.5, output: 10}
"cohere/command-r7b-12-2024": {input: 0.0375, output: 0.15}
"deepcogito/cogito-v2.1-671b": {input: 1.25, output: 1.25}
"deepseek.r1": {input: 1.35, output: 5.4}
"deepseek/deepseek-chat": {input: 0.2574, output: 1.0287}
"deepseek/deepseek-chat-v3-0324": {cached: 0.11, input: 0.25, output: 1}
"deepseek/deepseek-chat-v3.1": {input: 0.27, output: 1}
"deepseek/deepseek-r1": {input: 0.7, output: 2.5}
"deepseek/deepseek-r1-0528": {cached: 0.35, input: 0.5, output: 2.15}
"deepseek/deepseek-r1-distill-llama-70b": {input: 0.1, output: 0.4}
"deepseek/deepseek-r1-distill-llama-8b": {input: 0.04, output: 0.04}
"deepseek/deepseek-r1-distill-qwen-1.5b": {input: 0.18, output: 0.18}
"deepseek/deepseek-r1-distill-qwen-14b": {input: 0.15, output: 0.15}
"deepseek/deepseek-r1-distill-qwen-32b": {input: 0.12, output: 0.18}
"deepseek/deepseek-v3.1-terminus": {input: 0.27, output: 1}
"deepseek/deepseek-v3.2": {cached: 0.13, input: 0.26, output: 0.38}
"deepseek/deepseek-v3.2-exp": {input: 0.27, output: 0.41}
"deepseek/deepseek-v4-flash": {cached: 0.021, input: 0.105, output: 0.21}
"deepseek/deepseek-v4-flash-0731": {cached: 0.05, input: 0.14, output: 0.28}
"deepseek/deepseek-v4-flash-0731:batch": {cached: 0.012, input: 0.048, output: 0.144}
"deepseek/deepseek-v4-flash-vision-exp": {cached: 0.00686, input: 0.2156, output: 0.6468}
"deepseek/deepseek-v4-pro": {cached: 0.118, input: 1.416, output: 2.832}
"deepseek/deepseek-v4-pro-0813": {cached: 0.022, input: 0.66, output: 1.98}
"deepseek/deepseek-v4.1-flash": {cached: 0.0042, input: 0.21, output: 0.84}
"deepseek/deepseek-v4.1-flash-1017": {cached: 0.0025, input: 0.045, output: 0.25}
"deepseek/deepseek-v4.1-flash-1017:batch": {cached: 0.002, input: 0.011, output: 0.2}
"deepseek/deepseek-v4.1-flash-1214": {cached: 0.003, input: 0.15, output: 0.6}
"deepseek/deepseek-v4.1-flash:batch": {cached: 0.002, input: 0.011, output: 0.2}
"eleutherai/llemma_7b": {input: 0.8, output: 1.2}
"elorian/glimpse": {cached: 0.06, input: 0.6, output: 3}
"essentialai/rnj-1-instruct": {input: 0.15, output: 0.15}
"eva-unit-01/eva-llama-3.33-70b": {input: 4, output: 6}
"eva-unit-01/eva-qwen-2.5-32b": {input: 2.6, output: 3.4}
"eva-unit-01/eva-qwen-2.5-72b": {input: 0.9, output: 1.2}
"fireworks/ember-1": {cached: 0.3, input: 3, output: 15}
"global.amazon.ergo-1.0": {cache_write: 1.25, cached: 0.03, input: 1, output: 3}
"global.amazon.nova-2-lite": {cached: 0.075, input: 0.3, output: 2.5}
"global.anthropic.claude-fable-5": {cache_write: 12.5, cached: 1, input: 10, output: 50}
"global.anthropic.claude-fable-5-1": {cache_write: 12.5, cached: 0.25, input: 10, output: 50}
"global.anthropic.claude-fable-5-2": {cache_write: 10, cached: 0.2, input: 8, output: 40}
"global.anthropic.claude-haiku-4-5": {cache_write: 1.25, cached: 0.1, input: 1, output: 5}
"global.anthropic.claude-haiku-5-5": {cache_write: 0.125, cached: 0.01, input: 0.1, long_context: {over: 100000, input: 5, output: 5}, output: 0.5}
"global.anthropic.claude-mythos-5-2": {cache_write: 10, cached: 0.2, input: 8, output: 40}
"global.anthropic.claude-opus-4-5": {cache_write: 6.25, cached: 0.5, input: 5, output: 25}
"global.anthropic.claude-opus-4-6": {cache_write: 6.25, cached: 0.5, input: 5, output: 25}
"global.anthropic.claude-opus-4-7": {cache_write: 6.25, cached: 0.5, input: 5, output: 25}
"global.anthropic.claude-opus-4-8": {cache_write: 6.25, cached: 0.5, input: 5, output: 25}
"global.anthropic.claude-opus-5": {cache_write: 6.25, cached: 0.5, input: 5, output: 25}
"global.anthropic.claude-opus-5-5": {cache_write: 5, cached: 0.2, input: 4, output: 20}
"global.anthropic.claude-opus-5-6": {cache_write: 5, cached: 0.2, input: 4, output: 20}
"global.anthropic.claude-sonnet-4": {cache_write: 3.75, cached: 0.3, input: 3, output: 15}
"global.anthropic.claude-sonnet-4-5": {cache_write: 3.75, cached: 0.3, input: 3, output: 15}
"global.anthropic.claude-sonnet-4-6": {cache_write: 3.75, cached: 0.3, input: 3, output: 15}
"global.anthropic.claude-sonnet-5": {cache_write: 2.5, cached: 0.2, input: 2, output: 10}
"global.anthropic.claude-sonnet-5-5": {cache_write: 2.5, cached: 0.1, input: 2, output: 10}
"global.anthropic.claude-sonnet-5-6": {cache_write: 2.5, cached: 0.1, input: 2, output: 10}
"global.moonshotai.kimi-k3": {cache_write: 3.75, cached: 0.3, input: 3, output: 15}
"global.moonshotai.kimi-k3.1": {cache_write: 5, cached: 0.2, input: 4, output: 20}
"global.openai.gpt-5.6-luna": {cache_write: 0.25, cached: 0.02, input: 0.2, long_context: {over: 272000, input: 2, output: 1.5}, output: 1.2}
"global.openai.gpt-5.6-sol": {cache_write: 6.25, cached: 0.5, input: 5, long_context: {over: 272000, input: 2, output: 1.5}, output: 30}
"global.openai.gpt-5.6-terra": {cache_write: 2.5, cached: 0.2, input: 2, long_context: {over: 272000, input: 2, output: 1.5}, output: 12}
"global.openai.gpt-6-astra": {cache_write: 12.5, cached: 1, input: 10, long_context: {over: 272000, input: 2, output: 1.5}, output: 50}
"global.openai.gpt-6-luna": {cache_write: 0.125, cached: 0.01, input: 0.1, long_context: {over: 272000, input: 2, output: 1.5}, output: 0.5}
"global.openai.gpt-6-sol": {cache_write: 2.5, cached: 0.2, input: 2, long_context: {over: 272000, input: 2, output: 1.5}, output: 10}
"global.openai.gpt-6.1-sol": {cache_write: 2.5, cached: 0.1, input: 2, long_context: {over: 272000, input: 2, output: 1.5}, output: 10}
"global.openai.gpt-6.1-terra": {cache_write: 1.25, cached: 0.05, input: 1, long_context: {over: 272000, input: 2, output: 1.5}, output: 5}
"global.openai.gpt-6.2-astra": {cache_write: 10, cached: 0.4, input: 8, long_context: {over: 272000, input: 2, output: 1.5}, output: 40}
"global.openai.gpt-6.2-sol": {cache_write: 2.5, cached: 0.1, input: 2, long_context: {over: 272000, input: 2, output: 1.5}, output: 10}
"global.openai.gpt-6.3-astra": {cache_write: 10, cached: 0.4, input: 8, long_context: {over: 272000, input: 2, output: 1.5}, output: 40}
"global.xai.grok-4.6": {cached: 0.5, input: 2, output: 6}
"global.xai.grok-4.7": {cached: 0.5, input: 2, output: 6}
"global.zai.glm-5.3": {cache_write: 2.1, cached: 0.312, input: 1.68, output: 5.28}
"google.gemma-3-12b-it": {input: 0.09, output: 0.29}
"google.gemma-3-27b-it": {input: 0.23, output: 0.38}
"google.gemma-3-4b-it": {input: 0.04, output: 0.08}
"google/gemini-2.0-flash-001": {input: 0.1, output: 0.4}
"google/gemini-2.0-flash-lite-001": {input: 0.075, output: 0.3}
"google/gemini-2.5-flash": {cache_write: 0.083333, cached: 0.03, input: 0.3, output: 2.5}
"google/gemini-2.5-flash-image": {cache_write: 0.083333, cached: 0.03, input: 0.3, output: 2.5}
"google/gemini-2.5-flash-lite": {cache_write: 0.083333, cached: 0.01, input: 0.1, output: 0.4}
"google/gemini-2.5-flash-lite-preview-09-2025": {input: 0.1, output: 0.4}
"google/gemini-2.5-flash-lite:batch": {cache_write: 0.041667, cached: 0.01, input: 0.05, output: 0.2}
"google/gemini-2.5-flash-preview": {input: 0.15, output: 0.6}
"google/gemini-2.5-flash-preview-09-2025": {cache_write: 0.383, cached: 0.075, input: 0.3, output: 2.5}
"google/gemini-2.5-flash-preview:thinking": {input: 0.15, output: 3.5}
"google/gemini-2.5-flash:batch": {cache_write: 0.041667, cached: 0.03, input: 0.15, output: 1.25}
"google/gemini-2.5-pro": {cache_write: 0.375, cached: 0.125, input: 1.25, long_context: {over: 200000, input: 2, output: 1.5}, output: 10}
"google/gemini-2.5-pro-preview-03-25": {input: 1.25, output: 10}
"google/gemini-2.5-pro:batch": {cache_write: 0.1875, cached: 0.125, input: 0.625, long_context: {over: 200000, input: 2, output: 1.5}, output: 5}
"google/gemini-3-flash-preview": {cache_write: 0.083333, cached: 0.05, input: 0.5, output: 3}
"google/gemini-3-flash-preview:batch": {cache_write: 0.041667, input: 0.25, output: 1.5}
"google/gemini-3-pro-image": {cache_write: 0.375, cached: 0.2, input: 2, output: 12}
"google/gemini-3-pro-image-preview": {cache_write: 0.375, cached: 0.2, input: 2, output: 12}
"google/gemini-3.1-flash-image": {input: 0.5, output: 3}
"google/gemini-3.1-flash-image-preview": {input: 0.5, output: 3}
"google/gemini-3.1-flash-lite": {cache_write: 0.083333, cached: 0.025, input: 0.25, output: 1.5}
"google/gemini-3.1-flash-lite-image": {input: 0.25, output: 1.5}
"google/gemini-3.1-flash-lite:batch": {cache_write: 0.041667, cached: 0.0125, input: 0.125, output: 0.75}
"google/gemini-3.1-pro-preview": {cache_write: 0.375, cached: 0.2, input: 2, long_context: {over: 200000, input: 2, output: 1.5}, output: 12}
"google/gemini-3.1-pro-preview:batch": {cache_write: 0.1875, input: 1, long_context: {over: 200000, input: 2, output: 1.5}, output: 6}
"google/gemini-3.5-flash": {cache_write: 0.083333, cached: 0.15, input: 1.5, output: 9}
"google/gemini-3.5-flash-lite": {cache_write: 0.083333, cached: 0.03, input: 0.3, output: 2.5}
"google/gemini-3.5-flash-lite:batch": {cache_write: 0.041667, cached: 0.015, input: 0.15, output: 1.25}
"google/gemini-3.5-flash:batch": {cache_write: 0.041667, cached: 0.075, input: 0.75, output: 4.5}
"google/gemini-3.6-flash": {cache_write: 0.041667, cached: 0.075, input: 0.75, output: 3.75}
"google/gemini-3.6-flash:batch": {cache_write: 0.041667, cached: 0.0375, input: 0.375, output: 1.875}
"google/gemini-3.7-flash": {cache_write: 0.041667, cached: 0.075, input: 0.75, output: 3.75}
"google/gemini-3.7-flash:batch": {cache_write: 0.041667, cached: 0.0375, input: 0.375, output: 1.875}
"google/gemini-3.8-flash": {cache_write: 0.041667, cached: 0.075, input: 0.75, output: 3.75}
"google/gemini-3.8-flash:batch": {cache_write: 0.041667, cached: 0.0375, input: 0.375, output: 1.875}
"google/gemini-4-argon": {cache_write: 0.1875, cached: 0.1, input: 2, output: 10}
"google/gemini-4-argon:batch": {cache_write: 0.1875, cached: 0.05, input: 1, output: 5}
"google/gemini-4-neon": {cache_write: 0.083333, cached: 0.15, input: 3, output: 15}
"google/gemini-4-neon:batch": {cache_write: 0.083333, cached: 0.075, input: 1.5, output: 7.5}
"google/gemini-decision-1": {input: 0.1, output: 0}
"google/gemini-decision-2": {input: 0.1, output: 0}
"google/gemini-flash-1.5": {input: 0.075, output: 0.3}
"google/gemini-flash-1.5-8b": {input: 0.0375, output: 0.15}
"google/gemini-helium": {cached: 0.075, input: 1.5, output: 7.5}
"google/gemini-helium:batch": {cached: 0.0375, input: 0.75, output: 3.75}
"google/gemini-nano-banana-2.1": {input: 1.5, output: 7.5}
"google/gemini-omni-1.1-flash": {input: 1.5, output: 9}
"google/gemini-omni-1.2-flash": {input: 1.5, output: 9}
"google/gemini-pro": {input: 0.5, output: 1.5}
"google/gemini-pro-1.5": {input: 1.25, output: 5}
"google/gemma-2-27b-it": {input: 0.65, output: 0.65}
"google/gemma-2-9b-it": {input: 0.07, output: 0.07}
"google/gemma-3-12b-it": {input: 0.05, output: 0.15}
"google/gemma-3-27b-it": {cached: 0.04, input: 0.08, output: 0.35}
"google/gemma-3-4b-it": {cached: 0.02, input: 0.04, output: 0.05}
"google/gemma-3n-e4b-it": {input: 0.06, output: 0.12}
"google/gemma-4-26b-a4b-it": {cached: 0.0425, input: 0.15, output: 0.6}
"google/gemma-4-31b-it": {cached: 0.06, input: 0.15, output: 0.4}
"google/palm-2-chat-bison": {input: 1, output: 2}
"google/palm-2-codechat-bison": {input: 1, output: 2}
"gryphe/mythomax-l2-13b": {input: 0.08, output: 0.11}
"heygen/heygen-decision-1": {input: 0.14, output: 0}
"heygen/heygen-decision-1-turbo": {input: 0.09, output: 0}
"ibm-granite/granite-4.0-h-micro": {input: 0.017, output: 0.112}
"ibm-granite/granite-4.1-8b": {input: 0.05, output: 0.1}
"ibm-granite/granite-4.2-8b": {cached: 0.015, input: 0.06, output: 0.15}
"inception/mercury-2": {cached: 0.025, input: 0.25, output: 0.75}
"inception/mercury-2.5": {cached: 0.004, input: 0.04, output: 0.15}
"inception/mercury-3": {cached: 0.01, input: 0.1, output: 0.35}
"inclusionai/ling-2.6-1t": {cached: 0.015, input: 0.075, output: 0.625}
"inclusionai/ling-2.6-flash": {cached: 0.002, input: 0.01, output: 0.03}
"inclusionai/ling-3.0-flash": {cached: 0.0042, input: 0.021, output: 0.063}
"inclusionai/ling-3.0-flash-vl": {cached: 0.012, input: 0.06, output: 0.18}
"inclusionai/ling-3.0-tiny": {cached: 0.003, input: 0.015, output: 0.045}
"inclusionai/ling-3.1-flash": {cached: 0.009, input: 0.045, output: 0.135}
"inclusionai/ling-3.2-air": {cached: 0.05, input: 0.5, output: 1}
"inclusionai/ring-2.6-1t": {cached: 0.015, input: 0.075, output: 0.625}
"inference-net/schematron-v2-small": {input: 0.05, output: 0.23}
"inference-net/schematron-v2-turbo": {input: 0.03, output: 0.15}
"infermatic/mn-inferor-12b": {input: 0.8, output: 1.2}
"inflection/inflection-3-pi": {input: 2.5, output: 10}
"inflection/inflection-3-productivity": {input: 2.5, output: 10}
"jaredpalmer/kev-4b": {input: 0.042, output: 0}
"jondurbin/airoboros-l2-70b": {input: 0.5, output: 0.5}
"kwaipilot/kat-coder-pro-v2": {cached: 0.06, input: 0.3, output: 1.2}
"latitudegames/wayfarer-large-70b-llama-3.3": {input: 0.8, output: 0.9}
"levanto/sage2": {input: 0.1, output: 1}
"liquid/d1-ultra": {input: 0.042, output: 0}
"liquid/d1.2": {input: 0.02, output: 0}
"liquid/d1.2-ultra": {input: 0.042, output: 0}
"liquid/d1.3": {input: 0.02, output: 0}
"liquid/d1.3-ultra": {input: 0.042, output: 0}
"liquid/lfm-2-24b-a2b": {input: 0.03, output: 0.12}
"liquid/lfm-2.5-2.6b": {cached: 0.04, input: 0.35, output: 0.5}
"liquid/lfm-2.5-24b-a2b": {cached: 0.025, input: 0.05, output: 0.7}
"liquid/lfm-3-1.7b": {cached: 0.02, input: 0.08, output: 0.2}
"liquid/lfm-3b": {input: 0.02, output: 0.02}
"liquid/lfm-40b": {input: 0.15, output: 0.15}
"liquid/lfm-7b": {input: 0.01, output: 0.01}
"mancer/weaver": {input: 0.4, output: 0.75}
"meituan/longcat-2.0": {cached: 0.006, input: 0.3, output: 1.2}
"meta-llama/llama-2-13b-chat": {input: 0.22, output: 0.22}
"meta-llama/llama-2-70b-chat": {input: 0.9, output: 0.9}
"meta-llama/llama-3-70b-instruct": {input: 0.3, output: 0.4}
"meta-llama/llama-3-8b-instruct": {input: 0.03, output: 0.06}
"meta-llama/llama-3.1-405b": {input: 2, output: 2}
"meta-llama/llama-3.1-405b-instruct": {input: 0.8, output: 0.8}
"meta-llama/llama-3.1-70b-instruct": {input: 0.72, output: 0.72}
"meta-llama/llama-3.1-8b-instruct": {cached: 0.025, input: 0.05, output: 0.08}
"meta-llama/llama-3.2-11b-vision-instruct": {input: 0.049, output: 0.049}
"meta-llama/llama-3.2-1b-instruct": {input: 0.027, output: 0.201}
"meta-llama/llama-3.2-3b-instruct": {input: 0.0509, output: 0.335}
"meta-llama/llama-3.2-90b-vision-instruct": {input: 0.9, output: 0.9}
"meta-llama/llama-3.3-70b-instruct": {cached: 0.295, input: 0.59, output: 0.79}
"meta-llama/llama-4-maverick": {cached: 0.17, input: 0.35, output: 1}
"meta-llama/llama-4-scout": {input: 0.1, output: 0.3}
"meta-llama/llama-guard-2-8b": {input: 0.2, output: 0.2}
"meta-llama/llama-guard-3-8b": {input: 0.02, output: 0.06}
"meta-llama/llama-guard-4-12b": {input: 0.18, output: 0.18}
"meta.llama3-1-70b-instruct": {input: 0.72, output: 0.72}
"meta.llama3-1-8b-instruct": {input: 0.22, output: 0.22}
"meta.llama3-2-11b-instruct": {input: 0.16, output: 0.16}
"meta.llama3-2-1b-instruct": {input: 0.1, output: 0.1}
"meta.llama3-2-3b-instruct": {input: 0.15, output: 0.15}
"meta.llama3-2-90b-instruct": {input: 0.72, output: 0.72}
"meta.llama3-3-70b-instruct": {input: 0.72, output: 0.72}
"meta.llama3-70b-instruct": {input: 2.65, output: 3.5}
"meta.llama3-8b-instruct": {input: 0.3, output: 0.6}
"meta.llama4-maverick-17b-instruct": {input: 0.24, output: 0.97}
"meta.llama4-scout-17b-instruct": {input: 0.17, output: 0.66}
"meta/muse-ember": {cache_write: 0.125, cached: 0.004, input: 0.1, output: 0.5}
"meta/muse-ember-1.1": {cached: 0.002, input: 0.07, output: 0.35}
"meta/muse-glimmer-30b": {cached: 0.04, input: 0.3, output: 1.2}
"meta/muse-glimmer-30b:batch": {cached: 0.032, input: 0.24, output: 0.96}
"meta/muse-spark-1.1": {cached: 0.15, input: 1.25, output: 4.25}
"meta/muse-spark-1.2": {cached: 0.15, input: 1.25, output: 4.25}
"meta/muse-spark-1.2-contributor": {cached: 0.002, input: 0.1, output: 0.2}
"meta/muse-spark-1.3": {cached: 0.15, input: 1.25, output: 4.25}
"meta/muse-spark-1.3-contributor": {cached: 0.002, input: 0.1, output: 0.2}
"meta/muse-spark-open": {cached: 0.15, input: 1.25, output: 4.25}
"meta/muse-wonder": {cached: 0.2, input: 4, output: 20}
"microsoft/microsoft-decision-1": {input: 0.042, output: 0}
"microsoft/microsoft-decision-1.1": {input: 0.042, output: 0}
"microsoft/phi-3-medium-128k-instruct": {input: 1, output: 1}
"microsoft/phi-3-mini-128k-instruct": {input: 0.1, output: 0.1}
"microsoft/phi-3.5-mini-128k-instruct": {input: 0.1, output: 0.1}
"microsoft/phi-4": {input: 0.07, output: 0.14}
"microsoft/phi-4-mini-instruct": {input: 0.08, output: 0.35}
"microsoft/phi-4-multimodal-instruct": {input: 0.05, output: 0.1}
"microsoft/wizardlm-2-7b": {input: 0.07, output: 0.07}
"microsoft/wizardlm-2-8x22b": {input: 0.62, output: 0.62}
"minimax.minimax-m2.1": {input: 0.3, output: 1.2}
"minimax.minimax-m2.5": {input: 0.3, output: 1.2}
"minimax/minimax-01": {input: 0.2, output: 1.1}
"minimax/minimax-m1": {input: 0.55, output: 2.2}
"minimax/minimax-m2": {cached: 0.03, input: 0.255, output: 1.02}
"minimax/minimax-m2-her": {cached: 0.03, input: 0.3, output: 1.2}
"minimax/minimax-m2.1": {cached: 0.03, input: 0.3, output: 1.2}
"minimax/minimax-m2.5": {cached: 0.06, input: 0.295, output: 1.2}
"minimax/minimax-m2.7": {cached: 0.054, input: 0.27, output: 1.08}
"minimax/minimax-m3": {cached: 0.06, input: 0.3, output: 1.2}
"minimax/minimax-m3.1-flash": {cached: 0.015, input: 0.15, output: 0.6}
"minimax/minimax-m3:batch": {cached: 0.0448, input: 0.224, output: 0.88}
"minimax/minimax-m4": {cached: 0.05, input: 0.8, output: 3.1}
"mistral.devstral-2-123b": {input: 0.4, output: 2}
"mistral.magistral-small-2509": {input: 0.5, output: 1.5}
"mistral.ministral-3-14b-instruct": {input: 0.2, output: 0.2}
"mistral.ministral-3-3b-instruct": {input: 0.1, output: 0.1}
"mistral.ministral-3-8b-instruct": {input: 0.15, output: 0.15}
"mistral.mistral-7b-instruct": {input: 0.15, output: 0.2}
"mistral.mistral-large-2402": {input: 4, output: 12}
"mistral.mistral-large-3-675b-instruct": {input: 0.5, output: 1.5}
"mistral.mistral-small-2402": {input: 1, output: 3}
"mistral.mixtral-8x7b-instruct": {input: 0.45, output: 0.7}
"mistral.pixtral-large-2502": {input: 2, output: 6}
"mistral.voxtral-mini-3b-2507": {input: 0.04, output: 0.04}
"mistral.voxtral-small-24b-2507": {input: 0.1, output: 0.3}
"mistral/ministral-8b": {input: 0.1, output: 0.1}
"mistralai/codestral-2501": {input: 0.3, output: 0.9}
"mistralai/codestral-2508": {cached: 0.03, input: 0.3, output: 0.9}
"mistralai/codestral-2508:batch": {cached: 0.015, input: 0.15, output: 0.45}
"mistralai/codestral-mamba": {input: 0.25, output: 0.25}
"mistralai/devstral-2512": {cached: 0.04, input: 0.4, output: 2}
"mistralai/ministral-14b-2512": {cached: 0.02, input: 0.2, output: 0.2}
"mistralai/ministral-3b": {input: 0.04, output: 0.04}
"mistralai/ministral-3b-2512": {cached: 0.01, input: 0.1, output: 0.1}
"mistralai/ministral-8b": {input: 0.1, output: 0.1}
"mistralai/ministral-8b-2512": {cached: 0.015, input: 0.15, output: 0.15}
"mistralai/ministral-8b-2512:batch": {cached: 0.0075, input: 0.075, output: 0.075}
"mistralai/mistral-5-flash": {cached: 0.0125, input: 0.105, output: 0.3}
"mistralai/mistral-5-nano": {cached: 0.00625, input: 0.0525, output: 0.15}
"mistralai/mistral-7b-instruct": {input: 0.029, output: 0.059}
"mistralai/mistral-7b-instruct-v0.1": {input: 0.2, output: 0.2}
"mistralai/mistral-7b-instruct-v0.2": {input: 0.2, output: 0.2}
"mistralai/mistral-large": {cached: 0.2, input: 2, output: 6}
"mistralai/mistral-large-2512": {cached: 0.05, input: 0.5, output: 1.5}
"mistralai/mistral-large-2512:batch": {cached: 0.025, input: 0.25, output: 0.75}
"mistralai/mistral-large-4-0": {cached: 0.07, input: 0.7, output: 2.1}
"mistralai/mistral-medium": {input: 2.75, output: 8.1}
"mistralai/mistral-medium-3": {cached: 0.04, input: 0.4, output: 2}
"mistralai/mistral-medium-3-5": {input: 1.5, output: 7.5}
"mistralai/mistral-medium-3-5:batch": {input: 0.75, output: 3.75}
"mistralai/mistral-medium-3.1": {cached: 0.04, input: 0.4, output: 2}
"mistralai/mistral-medium-3.1:batch": {cached: 0.02, input: 0.2, output: 1}
"mistralai/mistral-nemo": {cached: 0.015, input: 0.15, output: 0.15}
"mistralai/mistral-saba": {cached: 0.02, input: 0.2, output: 0.6}
"mistralai/mistral-small": {input: 0.2, output: 0.6}
"mistralai/mistral-small-24b-instruct-2501": {input: 0.05, output: 0.08}
"mistralai/mistral-small-2603": {cached: 0.015, input: 0.15, output: 0.6}
"mistralai/mistral-small-2603:batch": {cached: 0.0075, input: 0.075, output: 0.3}
"mistralai/mistral-small-3.1-24b-instruct": {input: 0.351, output: 0.555}
"mistralai/mistral-small-3.2-24b-instruct": {cached: 0.01, input: 0.1, output: 0.3}
"mistralai/mistral-tiny": {input: 0.25, output: 0.25}
"mistralai/mixtral-8x22b-instruct": {cached: 0.2, input: 2, output: 6}
"mistralai/mixtral-8x7b-instruct": {input: 0.24, output: 0.24}
"mistralai/pixtral-12b": {input: 0.1, output: 0.1}
"mistralai/pixtral-large-2411": {input: 2, output: 6}
"mistralai/voxtral-small-24b-2507": {cached: 0.01, input: 0.1, output: 0.3}
"moondream/moondream3-preview": {input: 0.3, output: 2.5}
"moondream/moondream3.1-9b-a2b": {input: 0.3, output: 2.5}
"moonshotai/kimi-k2": {input: 0.57, output: 2.3}
"moonshotai/kimi-k2-0905": {input: 0.6, output: 2.5}
"moonshotai/kimi-k2-thinking": {cached: 0.15, input: 0.6, output: 2.5}
"moonshotai/kimi-k2.5": {cached: 0.209, input: 0.532, output: 3.325}
"moonshotai/kimi-k2.6": {cached: 0.16, input: 0.95, output: 4}
"moonshotai/kimi-k2.7-code": {cached: 0.19, input: 0.95, output: 4}
"moonshotai/kimi-k3": {cached: 0.3, input: 3, output: 15}
"moonshotai/kimi-k3.1-pro": {cached: 0.2, input: 2, output: 10}
"moonshotai/kimi-k3:batch": {cached: 0.226, input: 0.917, output: 6}
"morph/morph-v3-fast": {input: 0.8, output: 1.2}
"morph/morph-v3-fast:batch": {input: 0.4, output: 0.6}
"morph/morph-v3-large": {input: 0.9, output: 1.9}
"morph/morph-v3-large:batch": {input: 0.45, output: 0.95}
"morph/prism": {input: 0.042, output: 0}
"morph/reflex": {cached: 0.002, input: 0.042, output: 0}
"nace-ai/drex-max": {input: 0.06, output: 0}
"nace-ai/drex-max-finance": {input: 0.06, output: 0}
"nace-ai/drex-max-v2": {input: 0.06, output: 0}
"nace-ai/drex-v1.5": {input: 0.04, output: 0}
"nace-ai/drex-v2.0": {input: 0.06, output: 0}
"neversleep/llama-3-lumimaid-70b": {input: 3.375, output: 4.5}
"neversleep/llama-3-lumimaid-8b": {input: 0.09375, output: 0.75}
"neversleep/llama-3.1-lumimaid-70b": {input: 1.5, output: 2.25}
"neversleep/llama-3.1-lumimaid-8b": {input: 0.09375, output: 0.75}
"neversleep/noromaid-20b": {input: 0.75, output: 1.5}
"nex-agi/nex-n2.5-mini": {cached: 0.0025, input: 0.025, output: 0.1}
"nex-agi/nex-n2.5-pro": {cached: 0.015, input: 0.075, output: 0.25}
"nothingiisreal/mn-celeste-12b": {input: 0.8, output: 1.2}
"nousresearch/hermes-2-pro-llama-3-8b": {input: 0.025, output: 0.04}
"nousresearch/hermes-3-llama-3.1-405b": {input: 1, output: 1}
"nousresearch/hermes-3-llama-3.1-70b": {input: 0.7, output: 0.7}
"nousresearch/hermes-4-405b": {cached: 0.2, input: 1, output: 3}
"nousresearch/hermes-4-70b": {input: 0.13, output: 0.4}
"nousresearch/nous-hermes-2-mixtral-8x7b-dpo": {input: 0.6, output: 0.6}
"nousresearch/nous-hermes-llama2-13b": {input: 0.18, output: 0.18}
"nvidia.nemotron-nano-3-30b": {input: 0.06, output: 0.24}
"nvidia.nemotron-nano-9b": {input: 0.06, output: 0.23}
"nvidia.nemotron-super-3-120b": {input: 0.15, output: 0.65}
"nvidia/llama-3.1-nemotron-70b-instruct": {input: 0.12, output: 0.3}
"nvidia/llama-3.3-nemotron-super-49b-v1.5": {input: 0.4, output: 0.4}
"nvidia/nemotron-3-nano-30b-a3b": {cached: 0.012, input: 0.06, output: 0.24}
"nvidia/nemotron-3-super-120b-a12b": {input: 0.08, output: 0.45}
"nvidia/nemotron-3-ultra-550b-a55b": {cached: 0.12, input: 0.6, output: 2.4}
"nvidia/nemotron-3.5-content-safety": {input: 0.2, output: 0.2}
"nvidia/nemotron-3.5-decision-8b": {input: 0.042, output: 0}
"nvidia/nemotron-3.5-lightning": {cached: 0.01, input: 0.05, output: 0.2}
"nvidia/nemotron-3.5-super-vl": {cached: 0.02, input: 0.15, output: 0.5}
"nvidia/nemotron-nano-9b-v2": {input: 0.04, output: 0.16}
"openai.gpt-5.4": {cached: 0.275, input: 2.75, output: 16.5}
"openai.gpt-5.5": {cached: 0.55, input: 5.5, output: 33}
"openai.gpt-oss-120b-1": {input: 0.15, output: 0.6}
"openai.gpt-oss-20b-1": {input: 0.07, output: 0.3}
"openai/chatgpt-4o-latest": {input: 5, output: 15}
"openai/codex-mini": {cached: 0.375, input: 1.5, output: 6}
"openai/gpt-3.5-turbo": {input: 0.5, output: 1.5}
"openai/gpt-3.5-turbo-0613": {input: 1, output: 2}
"openai/gpt-3.5-turbo-1106": {input: 1, output: 2}
"openai/gpt-3.5-turbo-16k": {input: 3, output: 4}
"openai/gpt-3.5-turbo-instruct": {input: 1.5, output: 2}
"openai/gpt-3.5-turbo:batch": {input: 0.25, output: 0.75}
"openai/gpt-4": {input: 30, output: 60}
"openai/gpt-4-1106-preview": {input: 10, output: 30}
"openai/gpt-4-32k": {input: 60, output: 120}
"openai/gpt-4-turbo": {input: 10, output: 30}
"openai/gpt-4-turbo:batch": {input: 5, output: 15}
"openai/gpt-4.1": {cached: 0.5, input: 2, output: 8}
"openai/gpt-4.1-mini": {cached: 0.1, input: 0.4, output: 1.6}
"openai/gpt-4.1-mini:batch": {cached: 0.05, input: 0.2, output: 0.8}
"openai/gpt-4.1-nano": {cached: 0.03, input: 0.1, output: 0.4}
"openai/gpt-4.1-nano:batch": {cached: 0.0125, input: 0.05, output: 0.2}
"openai/gpt-4.1:batch": {cached: 0.25, input: 1, output: 4}
"openai/gpt-4.5-preview": {input: 75, output: 150}
"openai/gpt-4o": {cached: 1.25, input: 2.5, output: 10}
"openai/gpt-4o-2024-05-13": {input: 5, output: 15}
"openai/gpt-4o-mini": {cached: 0.075, input: 0.15, output: 0.6}
"openai/gpt-4o-mini-search-preview": {input: 0.15, output: 0.6}
"openai/gpt-4o-mini:batch": {cached: 0.0375, input: 0.075, output: 0.3}
"openai/gpt-4o-search-preview": {input: 2.5, output: 10}
"openai/gpt-4o:batch": {cached: 0.625, input: 1.25, output: 5}
"openai/gpt-4o:extended": {input: 6, output: 18}
"openai/gpt-5": {cached: 0.125, input: 1.25, output: 10}
"openai/gpt-5-image": {cached: 1.25, input: 10, output: 10}
"openai/gpt-5-image-mini": {cached: 0.25, input: 2.5, output: 2}
"openai/gpt-5-mini": {cached: 0.025, input: 0.25, output: 2}
"openai/gpt-5-mini:batch": {cached: 0.0125, input: 0.125, output: 1}
"openai/gpt-5-nano": {cached: 0.005, input: 0.05, output: 0.4}
"openai/gpt-5-nano:batch": {cached: 0.0025, input: 0.025, output: 0.2}
"openai/gpt-5-pro": {input: 15, output: 120}
"openai/gpt-5-pro:batch": {input: 7.5, output: 60}
"openai/gpt-5.1": {cached: 0.125, input: 1.25, output: 10}
"openai/gpt-5.1-codex-mini": {cached: 0.03, input: 0.25, output: 2}
"openai/gpt-5.1:batch": {cached: 0.0625, input: 0.625, output: 5}
"openai/gpt-5.2": {cached: 0.175, input: 1.75, output: 14}
"openai/gpt-5.2-pro": {input: 21, output: 168}
"openai/gpt-5.2-pro:batch": {input: 10.5, output: 84}
"openai/gpt-5.2:batch": {cached: 0.0875, input: 0.875, output: 7}
"openai/gpt-5.3-chat": {cached: 0.175, input: 1.75, output: 14}
"openai/gpt-5.3-codex": {cached: 0.175, input: 1.75, output: 14}
"openai/gpt-5.4": {cached: 0.25, input: 2.5, long_context: {over: 272000, input: 2, output: 1.5}, output: 15}
"openai/gpt-5.4-image-2": {cached: 2, input: 8, output: 15}
"openai/gpt-5.4-mini": {cached: 0.075, input: 0.75, output: 4.5}
"openai/gpt-5.4-mini:batch": {cached: 0.0375, input: 0.375, output: 2.25}
"openai/gpt-5.4-nano": {cached: 0.02, input: 0.2, output: 1.25}
"openai/gpt-5.4-nano:batch": {cached: 0.01, input: 0.1, output: 0.625}
"openai/gpt-5.4-pro": {input: 30, long_context: {over: 272000, input: 2, output: 1.5}, output: 180}
"openai/gpt-5.4-pro:batch": {input: 15, long_context: {over: 272000, input: 2, output: 1.5}, output: 90}
"openai/gpt-5.4:batch": {cached: 0.125, input: 1.25, long_context: {over: 272000, input: 2, output: 1.5}, output: 7.5}
"openai/gpt-5.5": {cached: 0.5, input: 5, long_context: {over: 272000, input: 2, output: 1.5}, output: 30}
"openai/gpt-5.5-pro": {input: 30, long_context: {over: 272000, input: 2, output: 1.5}, output: 180}
"openai/gpt-5.5-pro:batch": {input: 15, long_context: {over: 272000, input: 2, output: 1.5}, output: 90}
"openai/gpt-5.5:batch": {cached: 0.25, input: 2.5, long_context: {over: 272000, input: 2, output: 1.5}, output: 15}
"openai/gpt-5.6-luna": {cache_write: 0.25, cached: 0.02, input: 0.2, long_context: {over: 272000, input: 2, output: 1.5}, output: 1.2}
"openai/gpt-5.6-luna-pro": {cache_write: 0.25, cached: 0.02, input: 0.2, long_context: {over: 272000, input: 2, output: 1.5}, output: 1.2}
"openai/gpt-5.6-luna-pro:batch": {cache_write: 0.125, cached: 0.01, input: 0.1, long_context: {over: 272000, input: 2, output: 1.5}, output: 0.6}
"openai/gpt-5.6-luna:batch": {cache_write: 0.125, cached: 0.01, input: 0.1, long_context: {over: 272000, input: 2, output: 1.5}, output: 0.6}
"openai/gpt-5.6-sol": {cache_write: 6.25, cached: 0.5, input: 5, long_context: {over: 272000, input: 2, output: 1.5}, output: 30}
"openai/gpt-5.6-sol-pro": {cache_write: 6.25, cached: 0.5, input: 5, long_context: {over: 272000, input: 2, output: 1.5}, output: 30}
"openai/gpt-5.6-sol-pro:batch": {cache_write: 3.125, cached: 0.25, input: 2.5, long_context: {over: 272000, input: 2, output: 1.5}, output: 15}
"openai/gpt-5.6-sol:batch": {cache_write: 3.125, cached: 0.25, input: 2.5, long_context: {over: 272000, input: 2, output: 1.5}, output: 15}
"openai/gpt-5.6-terra": {cache_write: 2.5, cached: 0.2, input: 2, long_context: {over: 272000, input: 2, output: 1.5}, output: 12}
"openai/gpt-5.6-terra-pro": {cache_write: 2.5, cached: 0.2, input: 2, long_context: {over: 272000, input: 2, output: 1.5}, output: 12}
"openai/gpt-5.6-terra-pro:batch": {cache_write: 1.25, cached: 0.1, input: 1, long_context: {over: 272000, input: 2, output: 1.5}, output: 6}
"openai/gpt-5.6-terra:batch": {cache_write: 1.25, cached: 0.1, input: 1, long_context: {over: 272000, input: 2, output: 1.5}, output: 6}
"openai/gpt-5:batch": {cached: 0.0625, input: 0.625, output: 5}
"openai/gpt-6-astra": {cache_write: 12.5, cached: 1, input: 10, long_context: {over: 272000, input: 2, output: 1.5}, output: 50}
"openai/gpt-6-astra-pro:batch": {cache_write: 6.25, cached: 0.5, input: 5, long_context: {over: 272000, input: 2, output: 1.5}, output: 25}
"openai/gpt-6-astra:batch": {cache_write: 6.25, cached: 0.5, input: 5, long_context: {over: 272000, input: 2, output: 1.5}, output: 25}
"openai/gpt-6-luna": {cache_write: 0.125, cached: 0.01, input: 0.1, long_context: {over: 272000, input: 2, output: 1.5}, output: 0.5}
"openai/gpt-6-luna-decisions": {input: 0.1, output: 0}
"openai/gpt-6-luna:batch": {cache_write: 0.0625, cached: 0.005, input: 0.05, long_context: {over: 272000, input: 2, output: 1.5}, output: 0.25}
"openai/gpt-6-sol": {cache_write: 2.5, cached: 0.2, input: 2, long_context: {over: 272000, input: 2, output: 1.5}, output: 10}
"openai/gpt-6-sol:batch": {cache_write: 1.25, cached: 0.1, input: 1, long_context: {over: 272000, input: 2, output: 1.5}, output: 5}
"openai/gpt-6.1-sol": {cache_write: 2.5, cached: 0.1, input: 2, long_context: {over: 272000, input: 2, output: 1.5}, output: 10}
"openai/gpt-6.1-sol:batch": {cache_write: 1.25, cached: 0.05, input: 1, long_context: {over: 272000, input: 2, output: 1.5}, output: 5}
"openai/gpt-6.1-terra": {cache_write: 1.25, cached: 0.05, input: 1, long_context: {over: 272000, input: 2, output: 1.5}, output: 5}
"openai/gpt-6.1-terra-pro:batch": {cache_write: 0.625, cached: 0.025, input: 0.5, long_context: {over: 272000, input: 2, output: 1.5}, output: 2.5}
"openai/gpt-6.1-terra:batch": {cache_write: 0.625, cached: 0.025, input: 0.5, long_context: {over: 272000, input: 2, output: 1.5}, output: 2.5}
"openai/gpt-6.3-astra": {cache_write: 10, cached: 0.4, input: 8, long_context: {over: 272000, input: 2, output: 1.5}, output: 40}
"openai/gpt-6.3-astra:batch": {cache_write: 5, cached: 0.2, input: 4, long_context: {over: 272000, input: 2, output: 1.5}, output: 20}
"openai/gpt-audio": {input: 2.5, output: 10}
"openai/gpt-audio-mini": {input: 0.6, output: 2.4}
"openai/gpt-chat-latest": {cached: 0.5, input: 5, output: 30}
"openai/gpt-oss-120b": {input: 0.1, output: 0.5}
"openai/gpt-oss-120b:batch": {input: 0.0296, output: 0.136}
"openai/gpt-oss-20b": {cached: 0.009, input: 0.03, output: 0.14}
"openai/gpt-oss-20b:batch": {input: 0.024, output: 0.112}
"openai/gpt-oss-safeguard-20b": {cached: 0.0375, input: 0.075, output: 0.3}
"openai/o1": {cached: 7.5, input: 15, output: 60}
"openai/o1-mini": {input: 1.1, output: 4.4}
"openai/o1-pro": {input: 150, output: 600}
"openai/o3": {cached: 0.5, input: 2, output: 8}
"openai/o3-deep-research": {cached: 2.5, input: 10, output: 40}
"openai/o3-mini": {cached: 0.55, input: 1.1, output: 4.4}
"openai/o3-mini:batch": {cached: 0.275, input: 0.55, output: 2.2}
"openai/o3-pro": {input: 20, output: 80}
"openai/o3:batch": {cached: 0.25, input: 1, output: 4}
"openai/o4-mini": {cached: 0.275, input: 1.1, output: 4.4}
"openai/o4-mini-deep-research": {cached: 0.5, input: 2, output: 8}
"openai/o4-mini:batch": {cached: 0.1375, input: 0.55, output: 2.2}
"openchat/openchat-7b": {input: 0.07, output: 0.07}
"particle-ai/particle-1": {cached: 0.003, input: 0.05, output: 0.5}
"perceptron/perceptron-mk1": {input: 0.15, output: 1.5}
"perceptron/perceptron-mk1.5": {input: 0.15, output: 1.5}
"perplexity/guardian-1-decider": {input: 0.02, output: 0}
"perplexity/llama-3.1-sonar-large-128k-online": {input: 1, output: 1}
"perplexity/llama-3.1-sonar-small-128k-online": {input: 0.2, output: 0.2}
"perplexity/pplx-decider-flash-v1.2": {input: 0.01, output: 0}
"perplexity/pplx-decider-v1-27b": {input: 0.04, output: 0}
"perplexity/pplx-decider-v1.1-27b": {input: 0.02, output: 0}
"perplexity/pplx-decider-v1.2": {input: 0.02, output: 0}
"perplexity/r1-1776": {input: 2, output: 8}
"perplexity/sonar": {input: 1, output: 1}
"perplexity/sonar-deep-research": {input: 2, output: 8}
"perplexity/sonar-pro": {input: 3, output: 15}
"perplexity/sonar-pro-search": {input: 3, output: 15}
"perplexity/sonar-reasoning": {input: 1, output: 5}
"perplexity/sonar-reasoning-pro": {input: 2, output: 8}
"poolside/laguna-s-2.1": {cached: 0.009, input: 0.09, output: 0.18}
"poolside/laguna-xs-2.1": {cached: 0.03, input: 0.06, output: 0.12}
"prime-intellect/intellect-3": {input: 0.2, output: 1.1}
"prism-ml/ternary-bonsai-2-27b": {cached: 0.0375, input: 0.075, output: 0.5}
"prism-ml/ternary-bonsai-2-9b": {cached: 0.04, input: 0.08, output: 0.13}
"pygmalionai/mythalion-13b": {input: 0.5625, output: 1.125}
"qwen.qwen3-235b-a22b-2507": {input: 0.22, output: 0.88}
"qwen.qwen3-32b": {input: 0.15, output: 0.6}
"qwen.qwen3-coder-30b-a3b": {input: 0.15, output: 0.6}
"qwen.qwen3-coder-480b-a35b": {input: 0.45, output: 1.8}
"qwen.qwen3-next-80b-a3b": {input: 0.14, output: 1.2}
"qwen.qwen3-vl-235b-a22b": {input: 0.53, output: 2.66}
"qwen/qwen-2-72b-instruct": {input: 0.9, output: 0.9}
"qwen/qwen-2.5-72b-instruct": {input: 0.36, output: 0.4}
"qwen/qwen-2.5-7b-instruct": {input: 0.1, output: 0.2}
"qwen/qwen-2.5-coder-32b-instruct": {input: 0.66, output: 1}
"qwen/qwen-2.5-vl-72b-instruct": {input: 0.6, output: 0.6}
"qwen/qwen-2.5-vl-7b-instruct": {input: 0.2, output: 0.2}
"qwen/qwen-max": {input: 1.6, output: 6.4}
"qwen/qwen-plus": {cache_write: 0.325, cached: 0.052, input: 0.26, long_context: {over: 256000, input: 3, output: 3}, output: 0.78}
"qwen/qwen-plus-2025-07-28": {input: 0.26, output: 0.78}
"qwen/qwen-plus-2025-07-28:thinking": {cache_write: 0.325, input: 0.26, output: 0.78}
"qwen/qwen-turbo": {input: 0.05, output: 0.2}
"qwen/qwen-vl-max": {input: 0.8, output: 3.2}
"qwen/qwen-vl-plus": {input: 0.21, output: 0.63}
"qwen/qwen2.5-coder-7b-instruct": {input: 0.2, output: 0.2}
"qwen/qwen2.5-vl-32b-instruct": {input: 0.9, output: 0.9}
"qwen/qwen2.5-vl-72b-instruct": {cached: 0.4, input: 0.8, output: 1}
"qwen/qwen3-14b": {input: 0.1, output: 0.22}
"qwen/qwen3-235b-a22b": {input: 0.13, output: 0.6}
"qwen/qwen3-235b-a22b-2507": {input: 0.09, output: 0.55}
"qwen/qwen3-235b-a22b-thinking-2507": {input: 0.45, output: 3.5}
"qwen/qwen3-30b-a3b": {input: 0.12, output: 0.5}
"qwen/qwen3-30b-a3b-instruct-2507": {input: 0.09, output: 0.3}
"qwen/qwen3-30b-a3b-thinking-2507": {input: 0.08, output: 0.4}
"qwen/qwen3-32b": {cached: 0.09, input: 0.14, output: 0.4}
"qwen/qwen3-8b": {input: 0.035, output: 0.138}
"qwen/qwen3-coder": {cached: 0.1, input: 0.3, output: 1}
"qwen/qwen3-coder-30b-a3b-instruct": {input: 0.07, output: 0.28}
"qwen/qwen3-coder-flash": {cache_write: 0.24375, cached: 0.039, input: 0.195, long_context: {over: 32000, input: 2.66667, output: 2.66667}, output: 0.975}
"qwen/qwen3-coder-next": {cached: 0.07, input: 0.12, output: 0.8}
"qwen/qwen3-coder-plus": {cache_write: 0.8125, cached: 0.13, input: 0.65, output: 3.25}
"qwen/qwen3-max": {input: 1.2, output: 6}
"qwen/qwen3-max-thinking": {input: 0.78, output: 3.9}
"qwen/qwen3-next-80b-a3b-instruct": {input: 0.09, output: 1.1}
"qwen/qwen3-next-80b-a3b-thinking": {input: 0.15, output: 1.2}
"qwen/qwen3-vl-235b-a22b-instruct": {cached: 0.1, input: 0.21, output: 1.9}
"qwen/qwen3-vl-235b-a22b-thinking": {input: 0.26, output: 2.6}
"qwen/qwen3-vl-30b-a3b-instruct": {input: 0.2, output: 0.7}
"qwen/qwen3-vl-30b-a3b-thinking": {input: 0.29, output: 1}
"qwen/qwen3-vl-32b-instruct": {input: 0.104, output: 0.416}
"qwen/qwen3-vl-8b-instruct": {cached: 0.12, input: 0.25, output: 0.75}
"qwen/qwen3-vl-8b-thinking": {input: 0.117, output: 1.365}
"qwen/qwen3.5-122b-a10b": {input: 0.26, output: 2.08}
"qwen/qwen3.5-27b": {input: 0.195, output: 1.56}
"qwen/qwen3.5-35b-a3b": {cached: 0.05, input: 0.1625, output: 1.3}
"qwen/qwen3.5-397b-a17b": {cached: 0.3, input: 0.39, output: 2.34}
"qwen/qwen3.5-9b": {input: 0.1, output: 0.15}
"qwen/qwen3.5-flash-02-23": {input: 0.065, output: 0.26}
"qwen/qwen3.5-plus-02-15": {input: 0.26, long_context: {over: 256000, input: 1.25, output: 1.25}, output: 1.56}
"qwen/qwen3.5-plus-20260420": {cache_write: 0.375, input: 0.3, long_context: {over: 256000, input: 1.25, output: 1.25}, output: 1.8}
"qwen/qwen3.6-27b": {cached: 0.025, input: 0.45, output: 2.7}
"qwen/qwen3.6-35b-a3b": {input: 0.1, output: 0.95}
"qwen/qwen3.6-flash": {cache_write: 0.234375, input: 0.1875, long_context: {over: 256000, input: 4, output: 2.66667}, output: 1.125}
"qwen/qwen3.6-max-preview": {cache_write: 1.3, input: 1.04, output: 6.24}
"qwen/qwen3.6-plus": {cache_write: 0.40625, input: 0.325, long_context: {over: 256000, input: 4, output: 2}, output: 1.95}
"qwen/qwen3.7-flash": {cache_write: 0.038, cached: 0.006, input: 0.03, long_context: {over: 32000, input: 6.66667, output: 6.15385}, output: 0.13}
"qwen/qwen3.7-max": {cache_write: 1.84375, cached: 0.295, input: 1.475, output: 4.425}
"qwen/qwen3.7-plus": {cache_write: 0.4, cached: 0.064, input: 0.32, long_context: {over: 256000, input: 3, output: 3}, output: 1.28}
"qwen/qwen3.7-plus:batch": {input: 0.23, output: 0.92}
"qwen/qwen3.8-2.4t-a95b": {cache_write: 2.5, cached: 0.25, input: 2, output: 6}
"qwen/qwen3.8-27b": {cache_write: 0.53125, cached: 0.085, input: 0.425, output: 2.55}
"qwen/qwen3.8-27b:batch": {cache_write: 0.2, cached: 0.04, input: 0.16, output: 2}
"qwen/qwen3.8-flash": {cached: 0.016, input: 0.15, output: 0.47}
"qwen/qwen3.8-max-0902": {cached: 0.25, input: 2, output: 6}
"qwen/qwen3.8-max-prime": {cached: 0.5, input: 4, output: 12}
"qwen/qwen3.8-omni-flash": {cached: 0.016, input: 0.15, output: 0.47}
"qwen/qwen4-35b-a3b": {cached: 0.003, input: 0.06, output: 0.36}
"qwen/qwq-32b": {input: 0.15, output: 0.2}
"qwen/qwq-32b-preview": {input: 0.2, output: 0.2}
"raifle/sorcererlm-8x22b": {input: 4.5, output: 4.5}
"reflection/beam-1.0-501b-a23b": {cached: 0.04, input: 0.4, output: 1.2}
"regional.amazon.ergo-1.0": {cache_write: 1.375, cached: 0.033, input: 1.1, output: 3.3}
"regional.amazon.nova-2-lite": {cached: 0.0825, input: 0.33, output: 2.75}
"regional.anthropic.claude-3-5-haiku": {cache_write: 1, cached: 0.08, input: 0.8, output: 4}
"regional.anthropic.claude-3-5-sonnet": {cache_write: 3.75, cached: 0.3, input: 3, output: 15}
"regional.anthropic.claude-3-7-sonnet": {cache_write: 3.75, cached: 0.3, input: 3, output: 15}
"regional.anthropic.claude-3-haiku": {input: 0.25, output: 1.25}
"regional.anthropic.claude-3-opus": {input: 15, output: 75}
"regional.anthropic.claude-3-sonnet": {cache_write: 3.75, cached: 0.3, input: 3, output: 15}
"regional.anthropic.claude-fable-5": {cache_write: 13.75, cached: 1.1, input: 11, output: 55}
"regional.anthropic.claude-fable-5-1": {cache_write: 13.75, cached: 0.275, input: 11, output: 55}
"regional.anthropic.claude-fable-5-2": {cache_write: 11, cached: 0.22, input: 8.8, output: 44}
"regional.anthropic.claude-haiku-4-5": {cache_write: 1.375, cached: 0.11, input: 1.1, output: 5.5}
"regional.anthropic.claude-haiku-5-5": {cache_write: 0.1375, cached: 0.011, input: 0.11, long_context: {over: 100000, input: 5, output: 5}, output: 0.55}
"regional.anthropic.claude-mythos-5-2": {cache_write: 11, cached: 0.22, input: 8.8, output: 44}
"regional.anthropic.claude-opus-4": {cache_write: 18.75, cached: 1.5, input: 15, output: 75}
"regional.anthropic.claude-opus-4-1": {cache_write: 18.75, cached: 1.5, input: 15, output: 75}
"regional.anthropic.claude-opus-4-5": {cache_write: 6.875, cached: 0.55, input: 5.5, output: 27.5}
"regional.anthropic.claude-opus-4-6": {cache_write: 6.875, cached: 0.55, input: 5.5, output: 27.5}
"regional.anthropic.claude-opus-4-7": {cache_write: 6.875, cached: 0.55, input: 5.5, output: 27.5}
"regional.anthropic.claude-opus-4-8": {cache_write: 6.875, cached: 0.55, input: 5.5, output: 27.5}
"regional.anthropic.claude-opus-5": {cache_write: 6.875, cached: 0.55, input: 5.5, output: 27.5}
"regional.anthropic.claude-opus-5-5": {cache_write: 5.5, cached: 0.22, input: 4.4, output: 22}
"regional.anthropic.claude-opus-5-6": {cache_write: 5.5, cached: 0.22, input: 4.4, output: 22}
"regional.anthropic.claude-sonnet-4": {cache_write: 3.75, cached: 0.3, input: 3, output: 15}
"regional.anthropic.claude-sonnet-4-5": {cache_write: 4.125, cached: 0.33, input: 3.3, output: 16.5}
"regional.anthropic.claude-sonnet-4-6": {cache_write: 4.125, cached: 0.33, input: 3.3, output: 16.5}
"regional.anthropic.claude-sonnet-5": {cache_write: 2.75, cached: 0.22, input: 2.2, output: 11}
"regional.anthropic.claude-sonnet-5-5": {cache_write: 2.75, cached: 0.11, input: 2.2, output: 11}
"regional.anthropic.claude-sonnet-5-6": {cache_write: 2.75, cached: 0.11, input: 2.2, output: 11}
"regional.moonshotai.kimi-k3": {cache_write: 4.125, cached: 0.33, input: 3.3, output: 16.5}
"regional.moonshotai.kimi-k3.1": {cache_write: 5.5, cached: 0.22, input: 4.4, output: 22}
"regional.openai.gpt-5.6-cyber": {cache_write: 17.1875, cached: 1.375, input: 13.75, output: 82.5}
"regional.openai.gpt-5.6-luna": {cache_write: 0.275, cached: 0.022, input: 0.22, long_context: {over: 272000, input: 2, output: 1.5}, output: 1.32}
"regional.openai.gpt-5.6-sol": {cache_write: 6.875, cached: 0.55, input: 5.5, long_context: {over: 272000, input: 2, output: 1.5}, output: 33}
"regional.openai.gpt-5.6-terra": {cache_write: 2.75, cached: 0.22, input: 2.2, long_context: {over: 272000, input: 2, output: 1.5}, output: 13.2}
"regional.openai.gpt-6-astra": {cache_write: 13.75, cached: 1.1, input: 11, long_context: {over: 272000, input: 2, output: 1.5}, output: 55}
"regional.openai.gpt-6-luna": {cache_write: 0.1375, cached: 0.011, input: 0.11, long_context: {over: 272000, input: 2, output: 1.5}, output: 0.55}
"regional.openai.gpt-6-sol": {cache_write: 2.75, cached: 0.22, input: 2.2, long_context: {over: 272000, input: 2, output: 1.5}, output: 11}
"regional.openai.gpt-6.1-sol": {cache_write: 2.75, cached: 0.11, input: 2.2, long_context: {over: 272000, input: 2, output: 1.5}, output: 11}
"regional.openai.gpt-6.1-terra": {cache_write: 1.375, cached: 0.055, input: 1.1, long_context: {over: 272000, input: 2, output: 1.5}, output: 5.5}
"regional.openai.gpt-6.2-astra": {cache_write: 11, cached: 0.44, input: 8.8, long_context: {over: 272000, input: 2, output: 1.5}, output: 44}
"regional.openai.gpt-6.2-sol": {cache_write: 2.75, cached: 0.11, input: 2.2, long_context: {over: 272000, input: 2, output: 1.5}, output: 11}
"regional.openai.gpt-6.3-astra": {cache_write: 11, cached: 0.44, input: 8.8, long_context: {over: 272000, input: 2, output: 1.5}, output: 44}
"regional.xai.grok-4.6": {cached: 0.55, input: 2.2, output: 6.6}
"regional.xai.grok-4.7": {cached: 0.55, input: 2.2, output: 6.6}
"regional.zai.glm-5.3": {cache_write: 2.31, cached: 0.3432, input: 1.848, output: 5.808}
"rekaai/reka-edge": {input: 0.1, output: 0.1}
"rekaai/reka-flash-3": {input: 0.1, output: 0.2}
"relace/relace-apply-3": {input: 0.85, output: 1.25}
"relace/relace-search": {input: 1, output: 3}
"respan/span-01": {input: 0.02, output: 0}
"respan/span-02": {input: 0.01, output: 0}
"ricursiveai/ripple-65b-preview": {cached: 0.05, input: 0.2, output: 0.6}
"sakana/fugu-max": {cached: 0.25, input: 2, output: 6}
"sakana/fugu-ultra": {cached: 0.5, input: 5, long_context: {over: 272000, input: 2, output: 1.5}, output: 30}
"sakana/sakana-namazu": {cached: 0.15, input: 0.95, output: 4}
"sao10k/fimbulvetr-11b-v2": {input: 0.8, output: 1.2}
"sao10k/l3-euryale-70b": {input: 1.48, output: 1.48}
"sao10k/l3-lunaris-8b": {input: 0.04, output: 0.05}
"sao10k/l3.1-70b-hanami-x1": {input: 3, output: 3}
"sao10k/l3.1-euryale-70b": {input: 0.85, output: 0.85}
"sao10k/l3.3-euryale-70b": {input: 0.65, output: 0.75}
"scaledown/classify-1": {input: 0.04, output: 0}
"scaledown/extract": {input: 0.04, output: 0}
"scaledown/summarize": {input: 0.04, output: 0}
"scb10x/llama3.1-typhoon2-70b-instruct": {input: 0.88, output: 0.88}
"scb10x/llama3.1-typhoon2-8b-instruct": {input: 0.18, output: 0.18}
"sophosympatheia/midnight-rose-70b": {input: 0.8, output: 0.8}
"steelskull/l3.3-electra-r1-70b": {input: 0.7, output: 0.95}
"stepfun/step-3.5-flash": {cached: 0.02, input: 0.1, output: 0.3}
"stepfun/step-3.7-flash": {cached: 0.04, input: 0.2, output: 1.15}
"stepfun/step-5": {cached: 0.1, input: 1, output: 2.7}
"stepfun/step-5-preview": {cached: 0.1, input: 1, output: 2.7}
"switchpoint/router": {input: 0.85, output: 3.4}
"tencent/hunyuan-a13b-instruct": {input: 0.14, output: 0.57}
"tencent/hy-mt2-1.8b": {input: 0.044, output: 0.177}
"tencent/hy-mt2-30b-a3b": {input: 0.074, output: 0.295}
"tencent/hy-mt2-7b": {input: 0.074, output: 0.295}
"tencent/hy3-preview": {cached: 0.06, input: 0.18, output: 0.6}
"tencent/hy4": {cached: 0.021, input: 0.417, output: 1.2505}
"thedrummer/anubis-pro-105b-v1": {input: 0.8, output: 1}
"thedrummer/cydonia-24b-v4.1": {cached: 0.15, input: 0.3, output: 0.5}
"thedrummer/rocinante-12b": {input: 0.25, output: 0.5}
"thedrummer/skyfall-36b-v2": {cached: 0.25, input: 0.55, output: 0.8}
"thedrummer/unslopnemo-12b": {input: 0.4, output: 0.4}
"thinkingmachines/inkling": {cached: 0.17, input: 1, output: 4.05}
"thinkingmachines/inkling-small": {cached: 0.1, input: 0.45, output: 1.2}
"thinkingmachines/inkling-small:batch": {cached: 0.08, input: 0.36, output: 0.96}
"togethercomputer/tev1-4b-experimental": {input: 0.042, output: 0}
"typesafe/jev-1.13": {input: 0.042, output: 0}
"typesafe/jev-1.14": {input: 0.042, output: 0}
"typesafe/jev-1.16": {input: 0.042, output: 0}
"unbiased/pareto-26.10": {cached: 0.03, input: 0.8, output: 3.2}
"unbiased/pareto-26.9": {cached: 0.25, input: 2.5, output: 7.5}
"undi95/remm-slerp-l2-13b": {input: 0.35, output: 0.65}
"undi95/toppy-m-7b": {input: 0.07, output: 0.07}
"upstage/solar-decide": {input: 0.05, output: 0}
"upstage/solar-decide-flash": {input: 0.05, output: 0}
"upstage/solar-mini4": {cached: 0.005, input: 0.05, output: 0.2}
"upstage/solar-pro-3": {cached: 0.015, input: 0.15, output: 0.6}
"upstage/solar-pro4": {cached: 0.03, input: 0.15, output: 0.6}
"writer.palmyra-x4": {input: 2.5, output: 10}
"writer.palmyra-x5": {input: 0.6, output: 6}
"writer/palmyra-x5": {input: 0.6, output: 6}
"x-ai/grok-2-1212": {input: 2, output: 10}
"x-ai/grok-2-vision-1212": {input: 2, output: 10}
"x-ai/grok-3-beta": {input: 3, output: 15}
"x-ai/grok-3-mini-beta": {input: 0.3, output: 0.5}
"x-ai/grok-4-fast": {cached: 0.05, input: 0.2, long_context: {over: 128000, input: 2, output: 2}, output: 0.5}
"x-ai/grok-4.20": {cached: 0.2, input: 1.25, long_context: {over: 200000, input: 2, output: 2}, output: 2.5}
"x-ai/grok-4.20-multi-agent": {cached: 0.2, input: 1.25, long_context: {over: 200000, input: 2, output: 2}, output: 2.5}
"x-ai/grok-4.3": {cached: 0.2, input: 1.25, long_context: {over: 200000, input: 2, output: 2}, output: 2.5}
"x-ai/grok-4.3:batch": {cached: 0.16, input: 1, long_context: {over: 200000, input: 2, output: 2}, output: 2}
"x-ai/grok-4.5": {cached: 0.3, input: 2, long_context: {over: 200000, input: 2, output: 2}, output: 6}
"x-ai/grok-4.6": {cached: 0.5, input: 2, long_context: {over: 200000, input: 2, output: 2}, output: 6}
"x-ai/grok-4.6:batch": {cached: 0.4, input: 1.6, long_context: {over: 200000, input: 2, output: 2}, output: 4.8}
"x-ai/grok-4.7": {cached: 0.5, input: 2, long_context: {over: 200000, input: 2, output: 2}, output: 6}
"x-ai/grok-4.7:batch": {cached: 0.4, input: 1.6, long_context: {over: 200000, input: 2, output: 2}, output: 4.8}
"x-ai/grok-beta": {input: 5, output: 15}
"x-ai/grok-build-0.1": {cached: 0.2, input: 1, long_context: {over: 200000, input: 2, output: 2}, output: 2}
"x-ai/grok-code-fast-1": {cached: 0.02, input: 0.2, output: 1.5}
"x-ai/grok-vision-beta": {input: 5, output: 15}
"xai.grok-4.3": {cached: 0.2, input: 1.25, output: 2.5}
"xiaomi/mimo-v2-flash": {cached: 0.01, input: 0.1, output: 0.3}
"xiaomi/mimo-v2.5": {cached: 0.08, input: 0.4, output: 2}
"xiaomi/mimo-v2.5-pro": {cached: 0.0036, input: 0.435, output: 0.87}
"xiaomi/mimo-v2.6-flash": {cached: 0.0028, input: 0.14, output: 0.28}
"xiaomi/mimo-v2.6-pro": {cached: 0.0036, input: 0.435, output: 0.87}
"xiaomi/mimo-v2.6-pro-ultraspeed": {cached: 0.036, input: 4.35, output: 8.7}
"xwin-lm/xwin-lm-70b": {input: 3.75, output: 3.75}
"z-ai/glm-4.5": {cached: 0.11, input: 0.6, output: 2.2}
"z-ai/glm-4.5-air": {cached: 0.03, input: 0.2, output: 1.1}
"z-ai/glm-4.5v": {cached: 0.11, input: 0.6, output: 1.8}
"z-ai/glm-4.6": {cached: 0.11, input: 0.6, output: 2.2}
"z-ai/glm-4.6v": {cached: 0.05, input: 0.3, output: 0.9}
"z-ai/glm-4.7": {cached: 0.11, input: 0.6, output: 2.2}
"z-ai/glm-4.7-flash": {cached: 0.01, input: 0.0605, output: 0.4}
"z-ai/glm-5": {cached: 0.2, input: 1, output: 3.2}
"z-ai/glm-5-turbo": {cached: 0.24, input: 1.2, output: 4}
"z-ai/glm-5.1": {cached: 0.26, input: 1.4, output: 4.4}
"z-ai/glm-5.2": {cached: 0.26, input: 1.4, output: 4.4}
"z-ai/glm-5.2:batch": {cached: 0.21, input: 0.623, output: 1.271}
"z-ai/glm-5.3": {cached: 0.26, input: 1.4, output: 4.4}
"z-ai/glm-5.3-flash": {cached: 0.03, input: 0.15, output: 0.5}
"z-ai/glm-5.3-flash:batch": {cached: 0.026, input: 0.061, output: 0.124}
"z-ai/glm-5.3-flashx": {cached: 0.075, input: 0.37, output: 1.25}
"z-ai/glm-5.3-flashx-legal": {cached: 0.075, input: 0.37, output: 1.25}
"z-ai/glm-5.3-prime": {cached: 0.56, input: 2.8, output: 8.8}
"z-ai/glm-5.3:batch": {cached: 0.1, input: 0.45, output: 2}
"z-ai/glm-5.4": {cached: 0.26, input: 1.4, output: 4.4}
"z-ai/glm-5v-turbo": {cached: 0.24, input: 1.2, output: 4}
"zai.glm-4.7-flash": {input: 0.07, output: 0.4}
"~anthropic/claude-fable-latest": {cache_write: 12.5, cached: 0.25, input: 10, output: 50}
"~anthropic/claude-haiku-latest": {cache_write: 0.125, cached: 0.01, input: 0.1, long_context: {over: 100000, input: 5, output: 5}, output: 0.5}
"~anthropic/claude-opus-latest": {cache_write: 5, cached: 0.2, input: 4, output: 20}
"~anthropic/claude-sonnet-latest": {cache_write: 2.5, cached: 0.1, input: 2, output: 10}
"~deepseek/deepseek-flash-latest": {cached: 0.012, input: 0.05, output: 0.15}
"~deepseek/deepseek-pro-latest": {cached: 0.23, input: 0.225, output: 8}
"~deepseek/deepseek-v4-flash-latest": {cached: 0.00336, input: 0.00688, output: 0.12}
"~google/gemini-flash-latest": {cache_write: 0.041667, cached: 0.075, input: 0.75, output: 3.75}
"~google/gemini-helium-latest": {cached: 0.075, input: 1.5, output: 7.5}
"~google/gemini-pro-latest": {cache_write: 0.1875, cached: 0.1, input: 2, output: 10}
"~moonshotai/kimi-latest": {cached: 0.21, input: 0.239, output: 11.936}
"~openai/gpt-astra-latest": {cache_write: 12.5, cached: 1, input: 10, long_context: {over: 272000, input: 2, output: 1.5}, output: 50}
"~openai/gpt-latest": {cached: 0.5, input: 5, output: 30}
"~openai/gpt-luna-latest": {cache_write: 0.125, cached: 0.01, input: 0.1, long_context: {over: 272000, input: 2, output: 1.5}, output: 0.5}
"~openai/gpt-mini-latest": {cached: 0.075, input: 0.75, output: 4.5}
"~openai/gpt-sol-latest": {cache_write: 2.5, cached: 0.1, input: 2, long_context: {over: 272000, input: 2, output: 1.5}, output: 10}
"~openai/gpt-terra-latest": {cache_write: 2.5, cached: 0.2, input: 2, long_context: {over: 272000, input: 2, output: 1.5}, output: 12}
"~unbiased/pareto-latest": {cached: 0.03, input: 0.8, output: 3.2}
"~x-ai/grok-latest": {cached: 0.5, input: 2, long_context: {over: 200000, input: 2, output: 2}, output: 6}
"~z-ai/glm-flash-latest": {cached: 0.006, input: 0.048, output: 0.2}
"~z-ai/glm-latest": {cached: 0.026, input: 0.042, output: 6}
