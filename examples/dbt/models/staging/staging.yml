version: 2

sources:
- name: shop
  schema: raw
  tables:
  - name: customers
    description: The shop's customers, without their last names and email addresses.
  - name: orders
  - name: payments

models:
- name: stg_customers
  description: One row for each customer.
- name: stg_orders
  description: One row for each order, with its total in whole currency units.
  columns:
  - name: order_id
    data_tests: [unique]
