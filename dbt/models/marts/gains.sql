select
    arm.experiment, arm.target, arm.source, arm.source_group, arm.source_hours, arm.target_hours,
    baseline.wer - arm.wer as wer_gain,
    baseline.cer - arm.cer as cer_gain
from {{ ref('leaderboard') }} as arm
left join {{ ref('leaderboard') }} as baseline
    on baseline.source is null
    and baseline.experiment = arm.experiment
    and baseline.target_hours = arm.target_hours
where arm.source is not null
order by arm.experiment, arm.target_hours, arm.place
