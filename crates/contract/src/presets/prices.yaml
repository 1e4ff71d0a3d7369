# List prices as of December 2026. Where a rise has been announced, this has the higher price.
# The figures are from Pydantic's genai-prices 0.4.2 (MIT licence).
claude-fable-5: {input: 10, output: 50, cached: 1, cache_write: 12.5, search: 10}
claude-fable-5-1: {input: 10, output: 50, cached: 0.25, cache_write: 12.5, search: 10}
claude-fable-5-2: {input: 8, output: 40, cached: 0.2, cache_write: 10, search: 10, fast: 2}
claude-haiku-4-5: {input: 1, output: 5, cached: 0.1, cache_write: 1.25, search: 10}
claude-haiku-5-5: {input: 0.1, output: 0.5, cached: 0.01, cache_write: 0.125, search: 10, long_context: {over: 100000, input: 5, output: 5}}
claude-opus-4-0: {input: 15, output: 75, cached: 1.5, cache_write: 18.75, search: 10}
claude-opus-4-1: {input: 15, output: 75, cached: 1.5, cache_write: 18.75, search: 10}
claude-opus-4-5: {input: 5, output: 25, cached: 0.5, cache_write: 6.25, search: 10}
claude-opus-4-6: {input: 5, output: 25, cached: 0.5, cache_write: 6.25, search: 10}
claude-opus-4-7: {input: 5, output: 25, cached: 0.5, cache_write: 6.25, search: 10}
claude-opus-4-8: {input: 5, output: 25, cached: 0.5, cache_write: 6.25, search: 10, fast: 2}
claude-opus-5: {input: 5, output: 25, cached: 0.5, cache_write: 6.25, search: 10, fast: 2}
claude-opus-5-5: {input: 4, output: 20, cached: 0.2, cache_write: 5, search: 10, fast: 2}
claude-opus-5-6: {input: 4, output: 20, cached: 0.2, cache_write: 5, search: 10, fast: 2}
claude-sonnet-4-0: {input: 3, output: 15, cached: 0.3, cache_write: 3.75, search: 10}
claude-sonnet-4-5: {input: 3, output: 15, cached: 0.3, cache_write: 3.75, search: 10, long_context: {over: 200000, input: 2, output: 1.5}}
claude-sonnet-4-6: {input: 3, output: 15, cached: 0.3, cache_write: 3.75, search: 10}
claude-sonnet-5: {input: 2, output: 10, cached: 0.2, cache_write: 2.5, search: 10}
claude-sonnet-5-5: {input: 2, output: 10, cached: 0.1, cache_write: 2.5, search: 10}
claude-sonnet-5-6: {input: 2, output: 10, cached: 0.1, cache_write: 2.5, search: 10}
gemini-2.5-flash: {input: 0.3, output: 2.5, cached: 0.03, search: 35, fast: 1.8}
gemini-2.5-flash-lite: {input: 0.1, output: 0.4, cached: 0.01, audio_input: 0.3, search: 35, fast: 1.8}
gemini-2.5-pro: {input: 1.5, output: 7.5, cached: 0.15, search: 35, fast: 1.8}
gemini-3-flash-preview: {input: 0.5, output: 3, cached: 0.05, audio_input: 1, search: 14, fast: 1.8}
gemini-3-pro-preview: {input: 2, output: 12, cached: 0.2, search: 14, fast: 1.8, long_context: {over: 200000, input: 2, output: 1.5}}
gemini-3.1-flash-lite: {input: 0.25, output: 1.5, cached: 0.025, audio_input: 0.5, search: 14, fast: 1.8}
gemini-3.1-pro-preview: {input: 2, output: 12, cached: 0.2, search: 14, fast: 1.8, long_context: {over: 200000, input: 2, output: 1.5}}
# The same model, as Gemini CLI calls it by default.
gemini-3.1-pro-preview-customtools: {input: 2, output: 12, cached: 0.2, search: 14, fast: 1.8, long_context: {over: 200000, input: 2, output: 1.5}}
gemini-3.5-flash: {input: 1.5, output: 9, cached: 0.15, search: 14, fast: 1.8}
gemini-3.5-flash-lite: {input: 0.3, output: 2.5, cached: 0.03, search: 14, fast: 1.8}
gemini-3.6-flash: {input: 1.5, output: 7.5, cached: 0.15, search: 14, fast: 1.8}
gemini-3.7-flash: {input: 1.5, output: 7.5, cached: 0.15, search: 14, fast: 1.8}
gemini-3.8-flash: {input: 1.5, output: 7.5, cached: 0.15, search: 14, fast: 1.8}
gemini-embedding-001: {input: 0.15, output: 0}
gpt-4.1: {input: 2, output: 8, cached: 0.5, search: 10, fast: 1.75}
gpt-4.1-mini: {input: 0.4, output: 1.6, cached: 0.1, search: 10, fast: 1.75}
gpt-4.1-nano: {input: 0.1, output: 0.4, cached: 0.025, fast: 2}
gpt-4o: {input: 2.5, output: 10, cached: 1.25, search: 10, fast: 1.7}
gpt-4o-2024-05-13: {input: 5, output: 15, search: 10, fast: 1.75}
gpt-4o-mini: {input: 0.15, output: 0.6, cached: 0.075, search: 10, fast: 1.67}
gpt-5: {input: 1.25, output: 10, cached: 0.125, search: 10, fast: 2}
gpt-5-mini: {input: 0.25, output: 2, cached: 0.025, search: 10, fast: 1.8}
gpt-5-nano: {input: 0.05, output: 0.4, cached: 0.005, search: 10}
gpt-5-pro: {input: 15, output: 120, search: 10}
gpt-5.1: {input: 1.25, output: 10, cached: 0.125, search: 10, fast: 2}
gpt-5.1-codex-mini: {input: 0.25, output: 2, cached: 0.025}
gpt-5.2: {input: 1.75, output: 14, cached: 0.175, search: 10, fast: 2}
gpt-5.2-pro: {input: 21, output: 168, search: 10}
gpt-5.3: {input: 1.75, output: 14, cached: 0.175}
gpt-5.3-codex: {input: 1.75, output: 14, cached: 0.175, fast: 2}
gpt-5.4: {input: 2.5, output: 15, cached: 0.25, search: 10, fast: 2, long_context: {over: 272000, input: 2, output: 1.5}}
gpt-5.4-mini: {input: 0.75, output: 4.5, cached: 0.075, search: 10, fast: 2}
gpt-5.4-nano: {input: 0.2, output: 1.25, cached: 0.02, search: 10}
gpt-5.4-pro: {input: 30, output: 180, search: 10, long_context: {over: 272000, input: 2, output: 1.5}}
gpt-5.5: {input: 5, output: 30, cached: 0.5, search: 10, fast: 2.5, long_context: {over: 272000, input: 2, output: 1.5}}
gpt-5.5-pro: {input: 30, output: 180, search: 10, long_context: {over: 272000, input: 2, output: 1.5}}
gpt-5.6-luna: {input: 0.2, output: 1.2, cached: 0.02, cache_write: 0.25, search: 10, fast: 2, long_context: {over: 272000, input: 2, output: 1.5}}
gpt-5.6-sol: {input: 5, output: 30, cached: 0.5, cache_write: 6.25, search: 10, fast: 2, long_context: {over: 272000, input: 2, output: 1.5}}
gpt-5.6-terra: {input: 2, output: 12, cached: 0.2, cache_write: 2.5, search: 10, fast: 2, long_context: {over: 272000, input: 2, output: 1.5}}
gpt-6-astra: {input: 10, output: 50, cached: 1, cache_write: 12.5, search: 10, fast: 2, long_context: {over: 272000, input: 2, output: 1.5}}
gpt-6-luna: {input: 0.1, output: 0.5, cached: 0.01, cache_write: 0.125, search: 10, fast: 2, long_context: {over: 272000, input: 2, output: 1.5}}
gpt-6-sol: {input: 2, output: 10, cached: 0.2, cache_write: 2.5, search: 10, fast: 2, long_context: {over: 272000, input: 2, output: 1.5}}
gpt-6.1-sol: {input: 2, output: 10, cached: 0.1, cache_write: 2.5, search: 10, fast: 2, long_context: {over: 272000, input: 2, output: 1.5}}
gpt-6.1-terra: {input: 1, output: 5, cached: 0.05, cache_write: 1.25, search: 10, fast: 2, long_context: {over: 272000, input: 2, output: 1.5}}
gpt-6.2-astra: {input: 8, output: 40, cached: 0.4, cache_write: 10, search: 10, fast: 2, ultrafast: 6, long_context: {over: 272000, input: 2, output: 1.5}}
gpt-6.2-sol: {input: 2, output: 10, cached: 0.1, cache_write: 2.5, search: 10, fast: 2, ultrafast: 6, long_context: {over: 272000, input: 2, output: 1.5}}
gpt-6.3-astra: {input: 8, output: 40, cached: 0.4, cache_write: 10, search: 10, fast: 2, long_context: {over: 272000, input: 2, output: 1.5}}
o3: {input: 2, output: 8, cached: 0.5, search: 10, fast: 1.75}
o3-mini: {input: 1.1, output: 4.4, cached: 0.55}
o3-pro: {input: 20, output: 80}
o4-mini: {input: 1.1, output: 4.4, cached: 0.275, search: 10, fast: 1.82}
text-embedding-3-large: {input: 0.13, output: 0}
text-embedding-3-small: {input: 0.02, output: 0}
text-embedding-ada-002: {input: 0.1, output: 0}
