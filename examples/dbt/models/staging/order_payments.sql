{{ config(materialized='ephemeral') }}

select order_id, sum(amount_cents) / 100 as paid
from {{ source('shop', 'payments') }}
group by order_id
