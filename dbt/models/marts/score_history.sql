-- depends_on: {{ source('xfer', 'evaluations') }}
with arms as (
    select
        snapshot, recorded_at, experiment, target, source, volumes, test_set, test_utterances,
        count(*) as seeds,
        avg(target_hours) as target_hours,
        100 * sum(word_errors) / sum(words) as wer,
        100 * sum(character_errors) / sum(characters) as cer
    from read_parquet('snapshots.parquet')
    group by snapshot, recorded_at, experiment, target, source, volumes, test_set, test_utterances
)

select
    *,
    -- Only against the same recordings and references.
    wer - lag(wer) over (partition by experiment, source, volumes, test_set order by snapshot) as wer_change
from arms
order by experiment, volumes, source nulls first, snapshot
