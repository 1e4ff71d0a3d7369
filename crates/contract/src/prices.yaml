# List prices in US dollars for a million tokens, as of December 2026.
# The figures are from Pydantic's genai-prices 0.4.0 (MIT licence).
claude-fable-5: {input: 10, output: 50, cached: 1, cache_write: 12.5}
claude-fable-5-1: {input: 10, output: 50, cached: 0.25, cache_write: 12.5}
claude-fable-5-2: {input: 8, output: 40, cached: 0.2, cache_write: 10}
claude-haiku-4-5: {input: 1, output: 5, cached: 0.1, cache_write: 1.25}
claude-haiku-5-5: {input: 0.1, output: 0.5, cached: 0.01, cache_write: 0.125}
claude-opus-4-0: {input: 15, output: 75, cached: 1.5, cache_write: 18.75}
claude-opus-4-1: {input: 15, output: 75, cached: 1.5, cache_write: 18.75}
claude-opus-4-5: {input: 5, output: 25, cached: 0.5, cache_write: 6.25}
claude-opus-4-6: {input: 5, output: 25, cached: 0.5, cache_write: 6.25}
claude-opus-4-7: {input: 5, output: 25, cached: 0.5, cache_write: 6.25}
claude-opus-4-8: {input: 5, output: 25, cached: 0.5, cache_write: 6.25}
claude-opus-5: {input: 5, output: 25, cached: 0.5, cache_write: 6.25}
claude-opus-5-5: {input: 4, output: 20, cached: 0.2, cache_write: 5}
claude-sonnet-4-0: {input: 3, output: 15, cached: 0.3, cache_write: 3.75}
claude-sonnet-4-5: {input: 3, output: 15, cached: 0.3, cache_write: 3.75}
claude-sonnet-4-6: {input: 3, output: 15, cached: 0.3, cache_write: 3.75}
claude-sonnet-5: {input: 2, output: 10, cached: 0.2, cache_write: 2.5}
claude-sonnet-5-5: {input: 2, output: 10, cached: 0.1, cache_write: 2.5}
gemini-2.5-flash: {input: 0.3, output: 2.5, cached: 0.03}
gemini-2.5-flash-lite: {input: 0.1, output: 0.4, cached: 0.01}
gemini-2.5-pro: {input: 1.5, output: 7.5, cached: 0.15}
gemini-3-flash-preview: {input: 0.5, output: 3, cached: 0.05}
gemini-3-pro-preview: {input: 2, output: 12, cached: 0.2}
gemini-3.1-flash-lite: {input: 0.25, output: 1.5, cached: 0.025}
gemini-3.1-pro-preview: {input: 2, output: 12, cached: 0.2}
gemini-3.5-flash: {input: 1.5, output: 9, cached: 0.15}
gemini-3.5-flash-lite: {input: 0.3, output: 2.5, cached: 0.03}
gemini-3.6-flash: {input: 1.5, output: 7.5, cached: 0.15}
gemini-3.7-flash: {input: 1.5, output: 7.5, cached: 0.15}
gemini-3.8-flash: {input: 1.5, output: 7.5, cached: 0.15}
gpt-4.1: {input: 2, output: 8, cached: 0.5}
gpt-4.1-mini: {input: 0.4, output: 1.6, cached: 0.1}
gpt-4.1-nano: {input: 0.1, output: 0.4, cached: 0.025}
gpt-4o: {input: 2.5, output: 10, cached: 1.25}
gpt-4o-2024-05-13: {input: 5, output: 15}
gpt-4o-mini: {input: 0.15, output: 0.6, cached: 0.075}
gpt-5: {input: 1.25, output: 10, cached: 0.125}
gpt-5-mini: {input: 0.25, output: 2, cached: 0.025}
gpt-5-nano: {input: 0.05, output: 0.4, cached: 0.005}
gpt-5-pro: {input: 15, output: 120}
gpt-5.1: {input: 1.25, output: 10, cached: 0.125}
gpt-5.1-codex-mini: {input: 0.25, output: 2, cached: 0.025}
gpt-5.2: {input: 1.75, output: 14, cached: 0.175}
gpt-5.2-pro: {input: 21, output: 168}
gpt-5.3: {input: 1.75, output: 14, cached: 0.175}
gpt-5.3-codex: {input: 1.75, output: 14, cached: 0.175}
gpt-5.4: {input: 2.5, output: 15, cached: 0.25}
gpt-5.4-mini: {input: 0.75, output: 4.5, cached: 0.075}
gpt-5.4-nano: {input: 0.2, output: 1.25, cached: 0.02}
gpt-5.4-pro: {input: 30, output: 180}
gpt-5.5: {input: 5, output: 30, cached: 0.5}
gpt-5.5-pro: {input: 30, output: 180}
gpt-5.6-luna: {input: 0.2, output: 1.2, cached: 0.02, cache_write: 0.25}
gpt-5.6-sol: {input: 5, output: 30, cached: 0.5, cache_write: 6.25}
gpt-5.6-terra: {input: 2, output: 12, cached: 0.2, cache_write: 2.5}
gpt-6-astra: {input: 10, output: 50, cached: 1, cache_write: 12.5}
gpt-6-luna: {input: 0.1, output: 0.5, cached: 0.01, cache_write: 0.125}
gpt-6-sol: {input: 2, output: 10, cached: 0.2, cache_write: 2.5}
gpt-6.1-sol: {input: 2, output: 10, cached: 0.1, cache_write: 2.5}
gpt-6.1-terra: {input: 1, output: 5, cached: 0.05, cache_write: 1.25}
gpt-6.2-astra: {input: 8, output: 40, cached: 0.4, cache_write: 10}
gpt-6.2-sol: {input: 2, output: 10, cached: 0.1, cache_write: 2.5}
gpt-6.3-astra: {input: 8, output: 40, cached: 0.4, cache_write: 10}
o3: {input: 2, output: 8, cached: 0.5}
o3-mini: {input: 1.1, output: 4.4, cached: 0.55}
o3-pro: {input: 20, output: 80}
o4-mini: {input: 1.1, output: 4.4, cached: 0.275}
text-embedding-3-large: {input: 0.13, output: 0}
text-embedding-3-small: {input: 0.02, output: 0}
