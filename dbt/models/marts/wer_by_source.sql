with arms as (
    select
        *,
        max(wer) filter (source is null) over volume as baseline_wer,
        max(cer) filter (source is null) over volume as baseline_cer,
        max(wer) filter (target_hours = 0) over arm as zero_shot_wer,
        max(cer) filter (target_hours = 0) over arm as zero_shot_cer
    from {{ ref('leaderboard') }}
    window
        volume as (partition by experiment, target_hours),
        arm as (partition by experiment, source, source_hours)
    qualify target_hours = max(target_hours) over (partition by experiment)
)

select
    experiment, target, source, source_group, source_hours, target_hours, zero_shot_wer, zero_shot_cer, wer, cer,
    100 * (1 - wer / nullif(baseline_wer, 0)) as wer_reduction,
    100 * (1 - cer / nullif(baseline_cer, 0)) as cer_reduction
from arms
order by experiment, source is not null, wer
