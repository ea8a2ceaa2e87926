version: 2

models:
- name: order_balances
  description: Each order, with what has been paid for it.
- name: customer_value
  description: What each customer has ordered and paid.
  columns:
  - name: customer_id
    data_tests: [unique, not_null]
  - name: contact_key
    description: A hash of the email address, for matching with other systems.
  - name: lifetime_value
    description: The sum of the customer's payments.
