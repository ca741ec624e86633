{%- set rates = {
    "wer": ("word_errors", "words", "test"),
    "cer": ("character_errors", "characters", "test"),
    "raw_wer": ("raw_word_errors", "raw_words", "test"),
    "raw_cer": ("raw_character_errors", "raw_characters", "test"),
    "validation_wer": ("word_errors", "words", "validation"),
    "validation_cer": ("character_errors", "characters", "validation"),
} -%}

select
    experiment, target, source, source_group, source_hours, target_hours, seed, model,
    {%- for rate, (errors, length, split) in rates.items() %}
    100 * sum({{ errors }}) filter (split = '{{ split }}')
        / sum({{ length }}) filter (split = '{{ split }}') as {{ rate }},
    {%- endfor %}
    count(*) filter (split = 'test') as test_utterances,
    count(*) filter (split = 'test' and looped) as looped_utterances
from {{ source('xfer', 'evaluations') }}
group by all
order by experiment, target_hours, source nulls first, source_hours, seed
