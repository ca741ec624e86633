{% test counts_every_result(model) %}
select sum(models) from {{ model }} having sum(models) != (select count(*) from {{ ref('results') }})
{% endtest %}
